"""Every verb on a small input and one ten times larger, beside its baseline. Use an idle machine.

python benchmarks/speed.py samples [--only unfolding pileup generation verbs start]

Each verb runs in a new process. Its API time leaves out starting Python and the imports.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil
import pythia8mc
from common import header, parser, read, row, unfold

import unsmear
from unsmear.learn.model_file import read_model
from unsmear.physics.clustering import cluster
from unsmear.pileup.network import Weighter
from unsmear.pileup.puppi import PRESETS
from unsmear.unfold.model import Unfolder
from unsmear.workflows import generate as generating
from unsmear.workflows.inputs.opening import open_inputs
from unsmear.workflows.inputs.particles import PARTICLE_IDS, PARTICLE_INPUTS, crossings
from unsmear.workflows.running.models import SHIPPED

# Runs a command, and reports how long its function took.
TIMED = """
import sys, time, unsmear
from unsmear.cli.main import main
getattr(unsmear, sys.argv[1])
start = time.perf_counter()
assert main([*sys.argv[1].split("_"), *sys.argv[2:]]) == 0
print(time.perf_counter() - start)
"""


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def compare(job: str, unit: str, ours: float, baseline: str, theirs: float) -> None:
    row(job, f"{ours:,.0f} {unit}/s", baseline, f"{theirs:,.0f} {unit}/s", f"{ours / theirs:,.2f}")


def command(verb: str, *arguments: object) -> tuple[float, float, float]:
    """Seconds for the command and for its function, and the peak memory of one process in MB."""
    words, start, peak = [sys.executable, "-c", TIMED, verb, *map(str, arguments)], time.time(), 0
    with psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):  # one has just ended
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(member.memory_info().rss for member in family))
            time.sleep(0.05)
        if process.returncode:
            raise SystemExit(f"unsmear {verb} failed for {arguments}.")
        return time.time() - start, float(process.stdout.read().split()[-1]), peak / 1e6


@dataclass(frozen=True)
class Timing:
    folder: Path
    scratch: Path

    def linked(self, name: str, files: list[Path]) -> Path:
        """A folder of links, so that the friends stay out of the samples."""
        shutil.rmtree(folder := self.scratch / name, ignore_errors=True)
        folder.mkdir()
        for i, file in enumerate(files):
            (folder / f"{i:03}.root").symlink_to(file.resolve())
        return folder

    @cached_property
    def jet_files(self) -> list[Path]:
        return sorted(self.folder.glob("test/*/??.root"), key=lambda path: (path.name, path))

    def unfolding(self) -> None:
        header("Job", "Rate", "Baseline", "Its rate", "Ratio")
        model = Unfolder.load(read_model(SHIPPED / "unfold-atlas-jets.safetensors"))
        files = [*self.jet_files, *sorted(self.folder.glob("train/[dl]*/??.root"))[:20]]
        small, large = read(files[:12]).observed, read(files).observed
        few = small.take(np.flatnonzero(np.cumsum(small.jets.counts) <= 2048))
        unfold(model, few)  # loads the compiled kernels
        untrained = Unfolder("paper", dedicated=False, uses_met=False).eval()  # no slower for that
        paper = ("the paper's recipe", few.jets.size / seconds(lambda: unfold(untrained, few)))
        for data in (small, large):
            rate = data.jets.size / seconds(lambda data=data: unfold(model, data), 3)
            compare(f"Unfold {data.jets.size:,} jets in memory", "jets", rate, *paper)
        rate = large.jets.size / command("unfold_apply", self.linked("all", files))[0]
        compare(f"The same, {len(files)} files to friends, with start-up", "jets", rate, *paper)

    def pileup(self) -> None:
        header("Job", "Rate", "Baseline", "Its rate", "Ratio")
        model = Weighter.load(read_model(SHIPPED / "pileup-ideal-particles.safetensors"))
        methods = {
            "Learned weights": lambda d: model.weigh(d, workers=1),
            "PUPPI": PRESETS["pumml"],
        }
        for mu in (40, 140, 400):
            options = {"pileup": mu, "detector": "ideal-particles", "pool_size": 900, "seed": 1}
            path = unsmear.generate("scalar", 50, self.scratch / f"mu{mu}.root", **options).path
            data = crossings(
                next(open_inputs(path, None)[0].chunks([*PARTICLE_INPUTS, PARTICLE_IDS], 50))
            )
            fastjet = 50 / seconds(lambda data=data: cluster(data.particles, 0.4, 15))
            for name, weigh in methods.items():
                took = seconds(lambda weigh=weigh, data=data: weigh(data), 3)
                each = f"{1e9 * took / data.particles.size:.0f} ns a particle"
                compare(
                    f"{name}, mu = {mu}, one core: {each}", "events", 50 / took, "FastJet", fastjet
                )

    def generation(self, n: int = 3000) -> None:
        def bare() -> None:
            pythia = pythia8mc.Pythia("", False)
            for line in ("Top:gg2ttbar", "Top:qqbar2ttbar", "Print:quiet"):
                pythia.readString(f"{line} = on")
            pythia.readString("Beams:eCM = 13000")
            pythia.init()
            for _ in range(n):
                pythia.next()

        def rate(process: str, events: int, **options: object) -> float:
            path = self.scratch / "generated.root"
            return events / seconds(
                lambda: unsmear.generate(process, events, path, overwrite=True, **options)
            )

        header("Job", "Rate", "Baseline", "Its rate", "Ratio")
        rate("ttbar", 1)
        one = rate("ttbar", n, workers=1)
        compare("Generate ttbar, one core", "events", one, "bare Pythia", n / seconds(bare))
        compare("The same, two workers", "events", rate("ttbar", 2 * n, workers=2), "one", one)
        making, pools = generating._make_pool, []
        generating._make_pool = lambda *arguments: pools.append(seconds(lambda: making(*arguments)))
        for detector in ("ideal-particles", "cms-particles"):
            took = 300 / rate("ttbar", 300, pileup=140, pool_size=500, detector=detector, workers=1)
            job = f"Generate at mu = 140, `{detector}`, one core, pool in hand"
            compare(job, "events", 300 / (took - pools[-1]), "the goal", 15)
        generating._make_pool = making

    def verbs(self) -> None:
        header(
            "Verb",
            "Input",
            "Command [s]",
            "API [s]",
            "Peak [MB]",
            "Ten times",
            "Command [s]",
            "API [s]",
            "Peak [MB]",
        )
        results: dict[tuple[str, str], list[str]] = {}
        for k in (1, 10):
            (out := self.scratch / f"out{k}").mkdir()
            jets, crowded = self.linked("jets", self.jet_files[: 10 * k]), out / "crowded.root"
            pileup = ("--pileup", 140, "--pool-size", 1000, "--detector", "ideal-particles")
            samples = ("--noisy", crowded, "--clean", self.folder / "pumml" / "clean")
            jobs = {
                ("generate", "ttbar"): (
                    f"{400 * k:,} events",
                    "ttbar",
                    "-n",
                    400 * k,
                    "-o",
                    out / "a.root",
                ),
                ("generate", "mu = 140"): (
                    f"{150 * k:,} events",
                    "scalar",
                    "-n",
                    150 * k,
                    *pileup,
                    "-o",
                    crowded,
                ),
                ("inspect", ""): (f"{150 * k:,} events", crowded),
                ("pileup_train", "100 steps"): (
                    f"{150 * k:,} events",
                    *samples,
                    "--steps",
                    100,
                    "-o",
                    out / "w",
                ),
                ("pileup_apply", ""): (f"{150 * k:,} events", crowded),
                ("report", "pileup"): (f"{150 * k:,} events", crowded, "-o", out / "pileup"),
                ("unfold_train", "100 steps"): (
                    f"{10 * k} files",
                    jets,
                    "--steps",
                    100,
                    "-o",
                    out / "u",
                ),
                ("unfold_context", ""): (f"{10 * k} files", jets, "-o", out / "c"),
                ("unfold_apply", ""): (f"{10 * k} files", jets),
                ("report", "10 replicas"): (
                    f"{10 * k} files",
                    jets,
                    "--replicas",
                    10,
                    "-o",
                    out / "jets",
                ),
                ("export", "no replicas"): (f"{10 * k} files", jets, "--replicas", 0, "-o", out),
            }
            for (verb, remark), (size, *arguments) in jobs.items():
                whole, call, peak = command(verb, *arguments)
                results.setdefault((verb, remark), []).extend(
                    [size, f"{whole:.1f}", f"{call:.1f}", f"{peak:,.0f}"]
                )
        for (verb, remark), cells in results.items():
            row(f"`{verb.replace('_', ' ')}`{', ' * bool(remark)}{remark}", *cells)

    def start(self) -> None:
        header("Start", "Seconds")
        for name, words in {
            "`unsmear --help`": ("-m", "unsmear", "--help"),
            "`import unsmear`": ("-c", "import unsmear"),
        }.items():
            row(
                name,
                seconds(lambda words=words: subprocess.check_output([sys.executable, *words]), 5),
            )


if __name__ == "__main__":
    arguments, parts = parser(__doc__), ["unfolding", "pileup", "generation", "verbs", "start"]
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for part in args.only:
            getattr(Timing(args.samples, Path(temporary)), part)()
            print()
