"""Speed, each job beside its baseline in the same run. Run it on an idle machine.

python benchmarks/speed.py samples      (after generation/campaign.py and benchmarks/pileup.py)
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pythia8mc
from common import header, parser, read, row, unfold

import unsmear
from unsmear.learn.model_file import read_model
from unsmear.physics.clustering import cluster
from unsmear.pileup.network import Weighter
from unsmear.pileup.puppi import PRESETS
from unsmear.unfold.model import Unfolder
from unsmear.workflows.inputs import open_inputs
from unsmear.workflows.models import SHIPPED
from unsmear.workflows.particle_inputs import PARTICLE_INPUTS, crossings


def rate(count: int, job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return count / (time.perf_counter() - start)


def compare(job: str, unit: str, ours: float, baseline: str, theirs: float) -> None:
    row(job, f"{ours:,.0f} {unit}/s", baseline, f"{theirs:,.0f} {unit}/s", f"{ours / theirs:,.2f}")


def unfolding(folder: Path, scratch: Path) -> None:
    tests = sorted(path for path in (folder / "test").iterdir() if path.is_dir())
    model = Unfolder.load(read_model(SHIPPED / "unfold-atlas-jets.safetensors"))
    ttbar, everything = read(folder / "test" / "ttbar").observed, read(tests).observed
    few = ttbar.take(np.arange(330))
    unfold(model, few)  # loads the compiled kernels
    untrained = Unfolder(
        "paper", dedicated=False, uses_met=False
    ).eval()  # as fast as a trained one
    paper = rate(few.jets.size, lambda: unfold(untrained, few))
    for data in (ttbar, everything):
        ours = rate(data.jets.size, lambda data=data: unfold(model, data))
        compare(
            f"Unfold {data.jets.size:,} jets in memory", "jets", ours, "the paper's recipe", paper
        )
    for path in tests:  # files of one name would collide under one -o
        (scratch / path.name).mkdir()
        for file in path.glob("??.root"):
            (scratch / path.name / file.name).symlink_to(file.resolve())
    command = [sys.executable, "-m", "unsmear", "unfold", "apply", scratch / "*" / "*.root"]
    ours = rate(
        everything.jets.size, lambda: subprocess.run(command, check=True, capture_output=True)
    )
    compare(
        "The same, 100 files to friends, with start-up", "jets", ours, "the paper's recipe", paper
    )


def pileup(folder: Path) -> None:
    (source,) = open_inputs(folder / "pileup" / "test.root", None)
    data = crossings(next(source.chunks(PARTICLE_INPUTS, 100)))
    model = Weighter.load(read_model(folder / "models" / "pileup-default.safetensors"))
    fastjet = rate(len(data), lambda: cluster(data.particles, 0.4, 15))
    for name, weigh in (
        ("Learned weights", lambda d: model.weigh(d, workers=1)),
        ("PUPPI", PRESETS["pumml"]),
    ):
        weigh(data.take(np.arange(1)))
        ours = rate(len(data), lambda weigh=weigh: weigh(data))
        compare(f"{name}, mu = 140, one core", "events", ours, "FastJet", fastjet)


def generation(scratch: Path, n: int = 1500) -> None:
    def bare() -> None:
        pythia = pythia8mc.Pythia("", False)
        for line in ("Top:gg2ttbar", "Top:qqbar2ttbar", "Print:quiet"):
            pythia.readString(f"{line} = on")
        pythia.readString("Beams:eCM = 13000")
        pythia.init()
        for _ in range(n):
            pythia.next()

    unsmear.generate("ttbar", 1, scratch / "first.root")
    ours = rate(n, lambda: unsmear.generate("ttbar", n, scratch / "ttbar.root", workers=1))
    compare("Generate ttbar, one core", "events", ours, "bare Pythia", rate(n, bare))


if __name__ == "__main__":
    samples = parser(__doc__).parse_args().samples
    header("Job", "Rate", "Baseline", "Its rate", "Ratio")
    with tempfile.TemporaryDirectory() as temporary:
        unfolding(samples, Path(temporary))
        pileup(samples)
        generation(Path(temporary))
