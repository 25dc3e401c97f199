"""Jets and MET after pileup removal: every recipe and classical method, five trainings each.

python benchmarks/pileup.py samples [--only pumml low ttbar]

Models and scores are kept under samples/models, so an interrupted run goes on.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np
from common import header, parser, row, spread

import unsmear
from unsmear.learn.model_file import read_model
from unsmear.physics.clustering import cluster
from unsmear.physics.kinematics import scaled, transverse_sum, wrap
from unsmear.physics.matching import flat_index, match
from unsmear.physics.observables import is_fiducial
from unsmear.physics.ragged import Array, Ragged
from unsmear.pileup.data import Crossings
from unsmear.pileup.network import Weighter
from unsmear.pileup.puppi import PRESETS, Puppi
from unsmear.pileup.softkiller import SoftKiller
from unsmear.workflows.inputs.opening import open_inputs
from unsmear.workflows.inputs.particles import crossings

sys.path.append(str(Path(__file__).parent.parent / "generation"))
import pretrain

SEEDS = range(5)
WITHOUT_IDS = "`default`, no `pdgId`"
Weigh = Callable[[Crossings], Array]


@dataclass
class Sample:
    """With `leading`, only the two leading truth jets above 100 GeV count, as in PUMML."""

    path: Path
    leading: bool

    @cached_property
    def events(self) -> dict:
        (source,) = open_inputs(self.path, None)
        names = [n for n in source.names if n.startswith(("PFCands", "PV", "GenJet", "GenMET"))]
        return next(source.chunks(names, source.n_events))

    @cached_property
    def data(self) -> Crossings:
        return crossings(self.events)

    @cached_property
    def references(self) -> dict[str, Ragged]:
        truth = self.events["GenJet"]
        if self.leading:
            return {"truth": truth.where((truth.position < 2) & (truth.pt > 100))}
        perfect = cluster(scaled(self.data.particles, self.data.particles["hardFraction"]), 0.4, 15)
        return {"truth": truth, "perfect": perfect.where(match(perfect, truth, 0.2) >= 0)}

    @cached_property
    def near(self) -> Array:
        """Particles beyond three jet radii of the leading jets need no clustering."""
        particles, truth = self.data.particles, self.references["truth"]
        near = np.full(particles.size, not self.leading)
        for rank in range(2 * self.leading):
            i = np.minimum(truth.offsets[particles.event] + rank, truth.size - 1)
            near |= np.hypot(particles.eta - truth.eta[i], wrap(particles.phi - truth.phi[i])) < 1.2
        return near

    def score(self, weigh: Weigh) -> dict[str, list[float]]:
        """For each reference, bias and resolution of pT and of mass in %; and MET's in GeV."""
        particles, weight = self.data.particles, weigh(self.data)
        jets, scores = cluster(scaled(particles, weight * self.near), 0.4, 15), {}
        for name, reference in self.references.items():
            reference = reference.where(is_fiducial(reference) & (reference.mass > 0))
            index = flat_index(jets, reference, match(jets, reference, 0.2))
            scores[name] = []
            for field in ("pt", "mass"):
                response = jets[field][index >= 0] / reference[field][index[index >= 0]]
                low, median, high = np.percentile(response, [25, 50, 75]).tolist()
                scores[name] += [100 * (median - 1), 100 * (high - low) / median]
        true_met = self.events["GenMET_pt"] * np.exp(1j * self.events["GenMET_phi"])
        error = -transverse_sum(scaled(particles, weight)) - true_met
        low, high = np.percentile([error.real, error.imag], [25, 75]).tolist()
        return scores | {"met": [(high - low) / 1.349]}


@dataclass(frozen=True)
class Study:
    folder: Path

    def kept(self, name: str, compute: Callable[[], dict]) -> dict:
        path = self.folder / "models" / f"{name}.json"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    def learned(
        self,
        name: str,
        train: Callable[..., object],
        test: Sample,
        seeds: range = SEEDS,
        ids: bool = True,
    ) -> list[dict]:
        """Without `ids` the same models weigh the test events without their `pdgId`."""

        def score(seed: int) -> dict:
            path = self.folder / "models" / f"{name}-{seed}.safetensors"
            if not path.exists():
                train(output=path, seed=seed)
            model = Weighter.load(read_model(path))
            return test.score(lambda data: model.weigh(data if ids else data.without_ids()))

        suffix = test.path.name + ("" if ids else "-without-ids")
        return [self.kept(f"{name}-{s}-{suffix}", partial(score, s)) for s in seeds]

    def recipe(
        self, group: str, recipe: str, noisy: str, test: Sample, ids: bool = True
    ) -> list[dict]:
        clean = self.folder / group / ("twin" if recipe == "total" else "clean")

        def train(output: Path, seed: int) -> None:
            """On arrays, since files with two detector cards are refused."""
            files = (self.folder / group / noisy, clean)
            samples = (unsmear.load(file, fields=["PFCands", "PV_npvs"], tags=[]) for file in files)
            unsmear.PileupModel.train(*samples, recipe=recipe, seed=seed).save(output)

        return self.learned(f"{group}-{noisy}-{recipe}", train, test, ids=ids)

    def pumml(self) -> None:
        test = Sample(self.folder / "pumml" / "test", leading=True)
        header("Method", *COLUMNS)
        for recipe in ("default", "supervised", "total", "paper", "total-shuffled"):
            row(f"`{recipe}`", *cells(self.recipe("pumml", recipe, "noisy", test)))
        row(WITHOUT_IDS, *cells(self.recipe("pumml", "default", "noisy", test, ids=False)))
        for name, weigh in (("PUPPI", PRESETS["pumml"]), ("SoftKiller", SoftKiller())):
            row(name, *cells([self.kept(f"pumml-{name}", partial(test.score, weigh))]))

    def low(self) -> None:
        header("Tracking efficiency at mu = 20", *COLUMNS)
        for label, suffix in (("as in the clean sample", ""), ("3% lower", "-lost")):
            test = Sample(self.folder / "low" / f"test{suffix}", leading=True)
            row(label, *cells(self.recipe("low", "default", f"noisy{suffix}", test)))

    def ttbar(self) -> None:
        train = partial(pretrain.train, self.folder, "pileup-cms-particles")
        columns = product(("truth", "perfect"), ("pT", "mass"))
        header("mu", "Method", "pT bias", *(f"{v} res. ({r})" for r, v in columns), "MET res.")
        for mu in (50, 140, 200):
            test, validation = (
                Sample(self.folder / "ttbar" / f"{part}-{mu}", leading=False)
                for part in ("test", "validation")
            )
            methods = {"`default`": self.learned("cms", train, test)}
            ceiling = partial(train, recipe="supervised")
            methods["`supervised`"] = self.learned("cms-supervised", ceiling, test, range(1))
            methods[WITHOUT_IDS] = self.learned("cms", train, test, ids=False)
            for name, settings in (("PUPPI", PUPPIS), ("SoftKiller", SOFTKILLERS)):
                best = partial(tuned, settings, validation, test)
                methods[name] = [self.kept(f"ttbar-{mu}-{name}", best)]
            for name, scores in methods.items():
                truth, perfect, met = (cells(scores, key) for key in ("truth", "perfect", "met"))
                row(mu, name, truth[0], *truth[1::2], *perfect[1::2], *met)


def _puppi(radius: float, min_weight: float, cut: float) -> Puppi:
    """CMS's settings with another cone, weight cut and scale of the central pT cut."""
    central, *forward = PRESETS["cms"].regions
    central = replace(central, floor=cut * central.floor, slope=cut * central.slope)
    return Puppi(radius, 0.01, min_weight, (central, *forward), PRESETS["cms"].reference_eta)


COLUMNS = ("pT bias", "pT resolution", "Mass bias", "Mass resolution")
PUPPIS = [_puppi(*s) for s in product((0.2, 0.3, 0.4), (0.01, 0.2), (0.25, 0.5, 0.75, 1, 1.5))]
SOFTKILLERS = [SoftKiller(*s) for s in product((0.3, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8), (2.5, 5))]


def tuned(settings: list[Weigh], validation: Sample, test: Sample) -> dict:
    """Each figure of the test sample, at the settings that are best for it in validation."""
    trials, final = [validation.score(weigh) for weigh in settings], cache(test.score)

    def best(key: str, i: int) -> float:
        resolution = i | 1 if key != "met" else 0  # a bias goes with its resolution
        return final(settings[np.argmin([trial[key][resolution] for trial in trials])])[key][i]

    return {key: [best(key, i) for i in range(len(values))] for key, values in trials[0].items()}


def cells(scores: list[dict], key: str = "truth") -> list[str]:
    return [spread(values) for values in zip(*(score[key] for score in scores), strict=True)]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=["pumml", "low", "ttbar"])
    args = arguments.parse_args()
    for study in args.only:
        pretrain.produce(args.samples, [study])
        getattr(Study(args.samples), study)()
