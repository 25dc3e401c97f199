"""`unsmear demo`."""

from pathlib import Path
from typing import Any

from unsmear.io.atomic import check_output
from unsmear.workflows import options
from unsmear.workflows.generate import generate
from unsmear.workflows.pileup_apply import pileup_apply
from unsmear.workflows.pileup_train import pileup_train
from unsmear.workflows.report import Report, report
from unsmear.workflows.running.progress import announce
from unsmear.workflows.unfold_apply import unfold_apply
from unsmear.workflows.unfold_train import unfold_train

# Process, events, pileup and seed. Each seed has its own pileup pool.
_TO_TEST = {"ttbar": ("ttbar", 6000, None, 2), "scalar": ("scalar", 300, 140, 5)}
_TO_TRAIN = {
    "ttbar-train": ("ttbar", 10_000, None, 1),
    "scalar-clean": ("scalar", 1200, 0, 3),
    "scalar-noisy": ("scalar", 200, 140, 4),
}


def demo(
    *,
    output: options.Output = "demo",
    train: bool = False,
    size: float = 1.0,
    device: options.Device = "auto",
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> Report:
    """Run the whole chain: generate events, apply both methods, and report.

    Args:
        output: The folder for the samples, friends and report.
        train: Train both models from scratch, instead of using those that ship with unsmear.
        size: Scales the number of events and of training steps.
    """
    options.check_range("--size", size, 0.01, 100)
    folder, wanted = Path(output), _TO_TEST | (_TO_TRAIN if train else {})
    samples = {name: folder / f"{name}.root" for name in wanted}
    models = {kind: folder / f"{kind}.safetensors" for kind in ("unfold", "pileup") if train}
    for path in (*samples.values(), *models.values(), folder / "index.html"):
        check_output(path, overwrite)
    shared: dict[str, Any] = {"workers": workers, "overwrite": overwrite}
    for name, (process, events, pileup, seed) in wanted.items():
        detector = "atlas-jets" if pileup is None else "ideal-particles"
        n = max(20, round(events * size))
        announce(
            generate(
                process, n, samples[name], pileup=pileup, detector=detector, seed=seed, **shared
            )
        )

    shared["device"] = device
    if train:
        announce(
            unfold_train(
                samples["ttbar-train"], models["unfold"], steps=round(2500 * size), **shared
            )
        )
        weighter = pileup_train(
            noisy=samples["scalar-noisy"],
            clean=samples["scalar-clean"],
            output=models["pileup"],
            steps=round(600 * size),
            device=device,
            overwrite=overwrite,
        )
        announce(weighter)
    announce(unfold_apply(samples["ttbar"], model=models.get("unfold"), **shared))
    announce(pileup_apply(samples["scalar"], model=models.get("pileup"), **shared))
    announce(pileup_apply(samples["scalar"], method="puppi", **shared))
    announce(pileup_apply(samples["scalar"], method="softkiller", **shared))
    return report([samples["ttbar"], samples["scalar"]], folder, **shared)
