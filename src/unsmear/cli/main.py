"""The `unsmear` command. A verb's module is imported only when that verb runs."""

import signal
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from unsmear import UnsmearError, __version__

# In the order of a study.
_VERBS = {
    "demo": "Run the whole chain on new Pythia events.",
    "generate": "Simulate collisions with Pythia and a detector.",
    "inspect": "Say what a file holds and which commands can use it.",
    "pileup train": "Train a network that gives each particle a pileup weight.",
    "pileup apply": "Write particle weights, cleaned jets and MET to friend trees.",
    "unfold train": "Train a diffusion model that unfolds jets.",
    "unfold context": "Summarise a data set, so that batch jobs equal one run.",
    "unfold apply": "Write unfolded jets to friend trees.",
    "report": "Plot truth, detector and corrected jets, with uncertainties.",
    "export": "Write unfolded spectra for HEPData and ROOT.",
}
_GROUPS = {"pileup": "Remove pileup (WOTAN).", "unfold": "Unfold detector effects (D3PU)."}


def build() -> App:
    app = App(
        name="unsmear",
        help="Unfold detector effects and remove pileup: ROOT files in, friend trees out.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, (words, summary) in enumerate(_VERBS.items()):
        group, _, verb = words.rpartition(" ")
        if group and group not in app:
            app.command(App(name=group, help=_GROUPS[group], sort_key=order))
        function = words.replace(" ", "_")
        target = f"unsmear.workflows.{function}:{function}"
        (app[group] if group else app).command(target, name=verb, help=summary, sort_key=order)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    # A batch system ends a job with SIGTERM; leaving by an exception removes partial files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        result = build()(arguments)
    except UnsmearError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    if result is not None:
        print(result)
    return 0
