"""`unsmear demo`."""

from pathlib import Path
from typing import Any

from unsmear.io.atomic import check_output
from unsmear.workflows import options
from unsmear.workflows.generate import generate
from unsmear.workflows.pileup_apply import pileup_apply
from unsmear.workflows.pileup_train import pileup_train
from unsmear.workflows.progress import announce
from unsmear.workflows.report import Report, report
from unsmear.workflows.unfold_apply import unfold_apply
from unsmear.workflows.unfold_train import unfold_train

# Process, events and pileup of each sample. Each gets its own seed, and so its own pileup pool.
_SAMPLES = {
    "ttbar-train": ("ttbar", 10_000, None),
    "ttbar": ("ttbar", 8000, None),
    "scalar-clean": ("scalar", 1200, 0),
    "scalar-noisy": ("scalar", 200, 140),
    "scalar": ("scalar", 300, 140),
}


def demo(
    *,
    output: options.Output = "demo",
    size: float = 1.0,
    device: options.Device = "auto",
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> Report:
    """Run the whole chain: generate events, train and apply both methods, and report.

    Args:
        output: The folder for the samples, models, friends and report.
        size: Scales the number of events and of training steps.
    """
    options.check_range("--size", size, 0.01, 100)
    folder = Path(output)
    samples = {name: folder / f"{name}.root" for name in _SAMPLES}
    unfolder, weighter = folder / "unfold.safetensors", folder / "pileup.safetensors"
    for path in (*samples.values(), unfolder, weighter, folder / "index.html"):
        check_output(path, overwrite)
    for seed, (name, (process, events, pileup)) in enumerate(_SAMPLES.items(), 1):
        made = generate(
            process,
            max(20, round(events * size)),
            samples[name],
            pileup=pileup,
            detector="atlas-jets" if pileup is None else "ideal-particles",
            seed=seed,
            workers=workers,
            overwrite=overwrite,
        )
        announce(made)

    shared: dict[str, Any] = {"device": device, "overwrite": overwrite}
    announce(unfold_train(samples["ttbar-train"], unfolder, steps=round(2500 * size), **shared))
    announce(unfold_apply(samples["ttbar"], model=unfolder, workers=workers, **shared))
    noisy, clean = samples["scalar-noisy"], samples["scalar-clean"]
    announce(
        pileup_train(noisy=noisy, clean=clean, output=weighter, steps=round(600 * size), **shared)
    )
    announce(pileup_apply(samples["scalar"], model=weighter, workers=workers, **shared))
    announce(pileup_apply(samples["scalar"], method="puppi", overwrite=overwrite))
    return report([samples["ttbar"], samples["scalar"]], folder, overwrite=overwrite)
