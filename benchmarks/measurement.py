"""From unfolded jets to a measurement: closure, coverage, systematics, backgrounds and the chain.

python benchmarks/measurement.py samples DELPHES_FOLDER [--only closure coverage ...]

`closure` needs samples/delphes/hadronic-top.root: see generation/delphes-hadronic-top.cmnd.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from common import header, parser, row

import unsmear
from unsmear import Measurement, UnfoldingModel
from unsmear.io.recognise import array_source
from unsmear.learn.model_file import read_model
from unsmear.physics.observables import USUAL
from unsmear.results.tally import DATA, Binning
from unsmear.results.verdicts import FEW, closure
from unsmear.simulate.detector_cards import load_detector
from unsmear.workflows.inputs.jets import JetInput
from unsmear.workflows.measuring.measure import Unfolded, measure
from unsmear.workflows.measuring.request import Request
from unsmear.workflows.running.models import SHIPPED
from unsmear.workflows.running.parallel import Pool

EDGES = {
    "pt": np.array([30, 36, 44, 54, 66, 80, 100, 125, 160, 200, 260, 340, 450, 600.0]),
    "mass": np.array([0, 4, 6, 8, 10, 12, 15, 19, 24, 30, 40, 55, 80.0]),
}
BINNINGS = {name: Binning.between(USUAL.observables[name], e) for name, e in EDGES.items()}
ATLAS = SHIPPED / "unfold-atlas-jets.safetensors"
FIELDS = ["Jet", "GenJet", "MET", "genWeight"]


def selection(trigger: float, hard: float) -> dict:
    """A trigger on the leading detector jet, a truth selection, and scale factors of about 10%."""
    return {
        "base": "nanoaod",
        "cuts": {"trigger": f"max(Jet_pt) > {trigger}"},
        "truth_cuts": {"hard": f"max(GenJet_pt) > {hard}"},
        "genWeight": "genWeight * prod(0.9 + 0.08 * abs(GenJet_eta[GenJet_pt > 30]))",
    }


def spectra(model: Path, events: ak.Array, layout=None, seed=0, **asked) -> dict[str, Measurement]:
    files = [JetInput.open(array_source(events, layout), None, None)]
    data = Unfolded(files, [None], read_model(model), {"seed": seed})
    asked = {"systematic": (), "replicas": 20} | asked
    request = Request(USUAL, None, **asked, pool=Pool(), device="auto", chunk_size=None)
    return measure(data, BINNINGS, request)[0]


def deviations(m: Measurement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the filled bins, over truth: unfolded minus truth, its sigma, and the total band."""
    true = m.truth.values()
    filled = true**2 > FEW * m.truth.variances()
    columns = (m.values - true, np.sqrt(m.closure_variance), m.errors)
    return tuple(column[filled] / true[filled] for column in columns)


def closure_header() -> None:
    header("Sample", "Tolerance", "Bins outside", "Worst pT bin", "Worst mass bin", "In the band")


def closure_row(name: str, found: dict[str, Measurement], tolerance: float) -> None:
    """The worst bin is the one nearest to its limit: the tolerance, or three sigma."""
    cells, outside, covered = [], [], []
    for m in found.values():
        off, sigma, band = deviations(m)
        excess = np.abs(off) / np.maximum(tolerance, 3 * sigma)
        cells.append(f"{off[excess.argmax()]:+.1%} ± {sigma[excess.argmax()]:.1%}")
        outside += list(excess > 1)
        covered += list(np.abs(off) < band)
    row(
        name,
        f"{tolerance:.0%}",
        f"{sum(outside)} of {len(outside)}",
        *cells,
        f"{np.mean(covered):.0%}",
    )


@dataclass(frozen=True)
class Study:
    folder: Path
    delphes: Path
    scratch: Path

    def load(self, *names: str) -> ak.Array:
        return unsmear.load([self.folder / name for name in names], fields=FIELDS, tags=[])

    def trained(self, name: str, events: ak.Array, **options) -> Path:
        path = self.folder / "models" / f"measurement-{name}.safetensors"
        return path if path.exists() else UnfoldingModel.train(events, **options).save(path)

    def closure(self) -> None:
        closure_header()
        for process, tolerance in (("ttbar", 0.02), ("dijet", 0.02), ("graviton", 0.05)):
            found = spectra(ATLAS, self.load(f"test/{process}"))
            closure_row(f"`atlas-jets` {process}, shipped model", found, tolerance)
        top, cuts = self.load("test/ttbar"), selection(70, 100)
        for process in ("ttbar", "dijet"):
            events = self.load(f"test/{process}")
            found = spectra(self.trained(process, events[::2]), events[1::2])
            closure_row(f"`atlas-jets` {process}, own model", found, 0.02)
        model = self.trained("selected", top[::2], layout=cuts)
        closure_row("`atlas-jets` ttbar, selected", spectra(model, top[1::2], cuts), 0.02)

        dijets = unsmear.load(self.delphes / "cms_dijet.root", fields=FIELDS, tags=[])
        for name, cuts in (("dijet", None), ("dijet, selected", selection(110, 100))):
            model = self.trained(f"delphes-{bool(cuts)}", dijets[::2], layout=cuts)
            closure_row(f"Delphes {name}", spectra(model, dijets[1::2], cuts), 0.02)
        model = self.trained("delphes-all", dijets, ensemble=4)
        unseen = spectra(model, self.load("delphes/hadronic-top.root"))
        closure_row("Delphes hadronic ttbar", unseen, 0.05)

    def coverage(self, n: int = 200) -> None:
        events = self.load(*(f"test/{p.name}" for p in (self.folder / "test").glob("*/")))
        jets = events.GenJet[(events.GenJet.pt > 30) & (abs(events.GenJet.eta) < 2.5)]
        weight = ak.flatten(ak.broadcast_arrays(events.genWeight, jets.pt)[0]).to_numpy()
        truth = {
            name: np.histogram(ak.flatten(jets[name]), edges, weights=weight.astype(float))[0] / n
            for name, edges in EDGES.items()
        }
        experiment, pulls = np.random.default_rng(0).integers(n, size=len(events)), {}
        for i in range(n):
            own = ak.to_packed(events[experiment == i][["Jet", "MET", "genWeight"]])
            for name, m in spectra(ATLAS, own, seed=i, replicas=None).items():
                sigmas = np.sqrt(np.diag(m.covariances[DATA])), m.errors
                pulls.setdefault(name, []).append((m.values - truth[name]) / sigmas)
        header("Spectrum", "Bins", "Coverage", "Pull mean", "Pull width", "Coverage of the total")
        for name, values in {**pulls, "both": np.concatenate([*pulls.values()], axis=2)}.items():
            pull, total = np.moveaxis(values, 1, 0)
            cover = (f"{np.mean(np.abs(p) < 1):.1%}" for p in (pull, total))
            row(name, pull.shape[1], next(cover), pull.mean(), pull.std(), next(cover))
        print(f"{n} experiments of {len(events) / n:,.0f} events.")

    def scale(self) -> None:
        """Directly: move each truth jet so that its mean detector pT changes by 3%."""
        events, card = self.load("test/ttbar"), load_detector("atlas-jets").pt
        asked = {"systematic": ["jes=scale:0.03", "null=scale:0"], "replicas": 0}
        m, grid = spectra(ATLAS, events, **asked)["pt"], np.geomspace(20, 3000, 2000)
        seen = grid * (card.offset + card.slope * np.sqrt(grid - card.pivot))
        pt = ak.flatten(events.GenJet.pt[abs(events.GenJet.eta) < 2.5]).to_numpy()
        nominal, up, down = (
            np.histogram(np.interp(f * np.interp(pt, grid, seen), seen, grid), m.edges)[0]
            for f in (1, 1.03, 0.97)
        )
        direct = np.sqrt(((up - nominal) ** 2 + (down - nominal) ** 2) / 2) / nominal
        header("pT from [GeV]", *(f"{edge:.0f}" for edge in m.edges[:-1]))
        row(
            "Band [%]",
            *(f"{v:.1f}" for v in 100 * np.sqrt(np.diag(m.covariances["jes"])) / m.values),
        )
        row("Direct [%]", *(f"{v:.1f}" for v in 100 * direct))
        print(f"The largest covariance of the null shift is {np.abs(m.covariances['null']).max()}.")

    def background(self) -> None:
        """W+jets events with a leading truth jet of 90 to 110 GeV make a fifth of all jets."""
        signal, other = self.load("test/ttbar")[:10_000], self.load("test/wjets")
        peak = other[ak.fill_none(abs(ak.max(other.GenJet.pt, axis=1) - 100) < 10, False)]
        n = int(np.searchsorted(np.cumsum(ak.num(peak.Jet)), ak.sum(ak.num(signal.Jet)) / 4))
        data, simulated = self.scratch / "data.root", self.scratch / "simulated.root"
        write(data, ak.concatenate([signal, peak[:n]]))
        write(simulated, peak[n:])
        jets = signal.GenJet[(signal.GenJet.pt > 30) & (abs(signal.GenJet.eta) < 2.5)]
        header("Background", "Worst pT bin", "Bins beyond 3 sigma")
        for tag, options in (
            ("kept", {}),
            ("subtracted", {"background": simulated, "normalise": str(n)}),
        ):
            unsmear.unfold_apply(data, model=ATLAS, tag=tag, **options)
            m = unsmear.histogram(data, "pt", EDGES["pt"], tag=tag)
            true = np.histogram(ak.flatten(jets.pt), m.edges)[0]
            pull, off = (m.values - true) / m.errors, m.values / true - 1
            worst = np.abs(pull).argmax()
            row(
                tag,
                f"{off[worst]:+.1%} ± {(off / pull)[worst]:.1%}",
                f"{np.sum(abs(pull) > 3)} of {len(pull)}",
            )

    def showers(self) -> None:
        model = self.trained("showers", self.load("showers/train"))
        found = {
            name: spectra(model, self.load(f"showers/{name}")) for name in ("default", "vincia")
        }
        closure_header()
        for name, result in found.items():
            closure_row(f"`cms-particles` dijet, {name} shower", result, 0.05)
        for name, result in found.items():
            for observable, m in result.items():
                centres = m.hist.axes[0].centers
                means = [np.average(centres, weights=v) for v in (m.values, m.truth.values())]
                print(f"{name}: mean {observable} is off by {means[0] / means[1] - 1:+.1%}")
        print(closure("The atlas-jets model", spectra(ATLAS, self.load("showers/default"))))

    def chain(self) -> None:
        friends = self.folder / "pumml" / "friends"
        files = {name: friends / f"{name}.root" for name in ("noisy", "validation", "test")}
        friends.mkdir(exist_ok=True)
        for name, link in files.items():
            if not link.exists():
                link.symlink_to(self.folder.resolve() / "pumml" / name / "00.root")
                unsmear.pileup_apply(link)
        model = self.folder / "models" / "measurement-chain.safetensors"
        if not model.exists():
            unsmear.unfold_train([files["noisy"], files["validation"]], model, jets="wotan")
        unsmear.unfold_apply(files["test"], model=model, jets="wotan", overwrite=True)
        closure_header()
        found = {name: unsmear.histogram(files["test"], name, e) for name, e in EDGES.items()}
        closure_row("`ideal-particles` scalar, mu = 140", found, 0.05)


def write(path: Path, events: ak.Array) -> None:
    """As collision data: detector jets and MET alone."""
    branches = {"Jet": events.Jet[["pt", "eta", "phi", "mass"]], "MET_pt": events.MET.pt}
    branches["MET_phi"] = events.MET.phi
    with uproot.recreate(path) as file:
        file.mktree("Events", {name: array.type.content for name, array in branches.items()})
        file["Events"].extend(branches)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("delphes", type=Path, help="the folder with cms_dijet.root")
    studies = ["closure", "coverage", "scale", "background", "showers", "chain"]
    arguments.add_argument("--only", nargs="+", choices=studies, default=studies)
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for study in args.only:
            getattr(Study(args.samples, args.delphes, Path(temporary)), study)()
