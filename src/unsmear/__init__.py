"""Unfold detector effects and remove pileup: ROOT files in, friend trees and plots out.

Each command is a function here, imported on first use so that `import unsmear` stays instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unsmear.errors import UnsmearError as UnsmearError

if TYPE_CHECKING:
    from unsmear import plot as plot
    from unsmear.results.measurement import Measurement as Measurement
    from unsmear.workflows.arrays import PileupModel as PileupModel
    from unsmear.workflows.arrays import UnfoldingModel as UnfoldingModel
    from unsmear.workflows.demo import demo as demo
    from unsmear.workflows.export import export as export
    from unsmear.workflows.export import export_histograms as export_histograms
    from unsmear.workflows.generate import generate as generate
    from unsmear.workflows.histogram import histogram as histogram
    from unsmear.workflows.inspect import inspect as inspect
    from unsmear.workflows.load import iterate as iterate
    from unsmear.workflows.load import load as load
    from unsmear.workflows.pileup_apply import pileup_apply as pileup_apply
    from unsmear.workflows.pileup_train import pileup_train as pileup_train
    from unsmear.workflows.report import report as report
    from unsmear.workflows.unfold_apply import unfold_apply as unfold_apply
    from unsmear.workflows.unfold_context import unfold_context as unfold_context
    from unsmear.workflows.unfold_train import unfold_train as unfold_train

__version__ = "0.3.0"
__all__ = [
    "Measurement",
    "PileupModel",
    "UnfoldingModel",
    "UnsmearError",
    "demo",
    "export",
    "export_histograms",
    "generate",
    "histogram",
    "inspect",
    "iterate",
    "load",
    "pileup_apply",
    "pileup_train",
    "plot",
    "report",
    "unfold_apply",
    "unfold_context",
    "unfold_train",
]
# Every other name has a module of its own in `workflows`.
_MODULES = {
    "Measurement": "results.measurement",
    "PileupModel": "workflows.arrays",
    "UnfoldingModel": "workflows.arrays",
    "export_histograms": "workflows.export",
    "iterate": "workflows.load",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'unsmear' has no attribute {name!r}")
    if name == "plot":
        return import_module("unsmear.plot")
    return getattr(import_module(f"unsmear.{_MODULES.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
