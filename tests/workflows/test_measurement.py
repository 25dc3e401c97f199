"""Uncertainties, backgrounds, validation and export, on a toy detector whose truth is known."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import toys
import uproot
import yaml
from scipy.stats import norm
from toys import flat, read, write

import unsmear
from unsmear import UnsmearError
from unsmear.cli.main import main

# hepdata-validator leaves files open.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
EDGES = np.array([30, 55, 75, 95, 120, 160, 250.0])
DATA, ENSEMBLE = "statistics of the data", "statistics of the simulation and training"


def observed(events):
    return {name: values for name, values in events.items() if not name.startswith("Gen")}


def unfolded(path, events, model, **options):
    unsmear.unfold_apply(write(path, events), model=model, **options)
    return path


def error(measurement, name):
    return np.sqrt(np.diag(measurement.covariances[name]))


@pytest.fixture(scope="module")
def stored(tmp_path_factory, toy_model):
    """Data with a trigger and MET, whose friend holds every variation."""
    events = observed(toys.smeared_events(4000, seed=5))
    events |= {"MET_pt": events["Jet_pt"][:, 0], "MET_phi": events["Jet_phi"][:, 0] + np.pi}
    options = {"variations": True, "replicas": 12, "systematic": ["jes=scale:3%"]}
    return unfolded(tmp_path_factory.mktemp("stored") / "x.root", events, toy_model, **options)


def test_statistical_intervals_cover_the_true_spectrum(toy_model):
    model, n, pulls = unsmear.UnfoldingModel.load(toy_model), 1500, []
    truth = n * np.diff(norm.cdf(np.log(EDGES), 4.5, 0.45))
    for seed in range(20):
        size = np.random.default_rng(seed).poisson(n)
        events = ak.Array(observed(toys.smeared_events(size, seed=100 + seed)))
        found = model.histogram(events, "pt", EDGES, replicas=12, seed=seed)
        pulls.append((found.values - truth) / error(found, DATA))
    assert np.sqrt(np.mean(np.square(pulls))) == pytest.approx(1, abs=0.17)


def test_stored_variations_equal_computed_ones_and_can_be_binned_by_hand(
    stored, toy_model, tmp_path
):
    found = unsmear.histogram(stored, "pt", EDGES)
    again = unfolded(tmp_path / "x.root", read(stored), toy_model, chunk_size=900)
    computed = unsmear.histogram(again, "pt", EDGES, replicas=12, systematic="jes=scale:0.03")
    assert list(found.covariances) == [DATA, "dependence on the prior", "jes"]
    assert found.errors == pytest.approx(computed.errors, rel=0.02)

    friend = read(stored.with_suffix(".unfolded.root"), "Unfolded")

    def by_hand(prefix):
        pt, weight = (flat(friend[f"UnfoldedJet_{prefix}{k}"]) for k in ("pt", "weight"))
        return np.histogram(pt, EDGES, weights=weight.astype(float))[0]

    up, down = (by_hand(name) - by_hand("") for name in ("jesUp_", "jesDown_"))
    assert found.hist.values() == pytest.approx(by_hand(""))
    assert found.covariances["jes"] == pytest.approx((np.outer(up, up) + np.outer(down, down)) / 2)
    spread = np.std([by_hand(f"replica{r}_") for r in range(12)], axis=0, ddof=1)
    assert np.mean(spread / error(found, DATA)) == pytest.approx(1, abs=0.25)


def test_a_scale_shift_gives_the_predicted_band_and_a_null_shift_none(tmp_path, toy_model):
    path = unfolded(tmp_path / "x.root", toys.smeared_events(40_000, seed=6), toy_model)
    nulls = ["a=scale:0", "b=resolution:0", "c=weight:1", f"d=model:{toy_model}"]
    found = unsmear.histogram(path, "pt", EDGES, systematic=["jes=scale:0.03", *nulls], replicas=0)
    slope = 40_000 * 0.03 * np.diff(norm.pdf(np.log(EDGES), 4.5, 0.45))
    assert error(found, "jes") == pytest.approx(np.abs(slope), rel=0.15, abs=70)
    assert not any(found.covariances[name].any() for name in "abcd")
    assert "statistics through the context" in found.not_evaluated


def test_a_shift_redoes_met_and_the_selection(tmp_path, ttbar):
    """It must equal unfolding a file in which jets and MET were shifted beforehand."""
    events = {k: v[:400] for k, v in observed(read(ttbar)).items()}
    met = events["MET_pt"] * np.exp(1j * events["MET_phi"])
    met = met - 0.1 * ak.sum(events["Jet_pt"] * np.exp(1j * events["Jet_phi"]), axis=1)
    shifted = events | {k: 1.1 * events[k] for k in ("Jet_pt", "Jet_mass")}
    shifted |= {"MET_pt": abs(met), "MET_phi": np.angle(met)}
    layout = {
        "base": "nanoaod",
        "cuts": {"a": "MET_pt > 25"},
        "Jet": {"cuts": {"b": "Jet_pt > 20"}},
    }
    model = unsmear.workflows.running.models.SHIPPED / "unfold-atlas-jets.safetensors"
    options = {"layout": layout, "force": True}
    ours = unfolded(tmp_path / "a.root", events, model, systematic="s=scale:0.1", **options)
    direct = unfolded(tmp_path / "b.root", shifted, model, **options)
    ours, direct = (read(p.with_suffix(".unfolded.root"), "Unfolded") for p in (ours, direct))
    assert flat(ours["UnfoldedJet_sUp_pt"]) == pytest.approx(
        flat(direct["UnfoldedJet_pt"]), rel=2e-3
    )
    assert ak.array_equal(ours["UnfoldedEvent_sUp_weight"] == 1, shifted["MET_pt"] > 25)
    assert not ak.array_equal(events["MET_pt"] > 25, shifted["MET_pt"] > 25)


def test_a_peaked_background_is_removed_within_its_errors(tmp_path, toy_model):
    def peak(n, seed):
        return toys.smeared_events(n, seed, np.random.default_rng(seed + 9).normal(4.65, 0.03, n))

    signal, mixed_in = toys.smeared_events(8000, seed=7), peak(2000, 8)
    events = {k: ak.concatenate([v, mixed_in[k]]) for k, v in observed(signal).items()}
    (tmp_path / "old").mkdir()
    options = {"background": f"w={write(tmp_path / 'old/w.root', peak(4000, 9))}"}
    unfolded(tmp_path / "old/data.root", events, toy_model, normalise="w=2000+-10%", **options)
    folder = Path(shutil.move(tmp_path / "old", tmp_path / "new"))
    found = unsmear.histogram(folder, "pt", EDGES, replicas=20)  # the glob catches the background
    truth = np.histogram(flat(signal["GenJet_pt"]), EDGES)[0]
    assert np.all(np.abs(found.values - truth) < 3 * error(found, DATA))
    ones = np.ones(len(truth))
    totals = {name: np.sqrt(ones @ matrix @ ones) for name, matrix in found.covariances.items()}
    assert totals["normalisation of w"] == pytest.approx(200, rel=0.05)
    assert totals["statistics of the background"] == pytest.approx(0.5 * np.sqrt(4000), rel=0.3)
    (folder / "w.root").unlink()
    with pytest.raises(UnsmearError, match=r"w\.root is gone"):
        unsmear.histogram(folder / "data.root", "pt", EDGES)


def test_collision_data_takes_a_simulated_background(outside, toy_model, tmp_path):
    data, simulated = outside / "cms/nano_dimuon.root", outside / "cms/nano_tt_v12.root"
    words = ["unfold", "apply", data, "--model", toy_model, "-o", tmp_path]
    words += ["--background", f"top={simulated}", "--normalise", "top=4+-20%"]
    assert main([*map(str, words), "--systematic", "a=scale:2%", "--systematic", "b=weight:2"]) == 0
    found = unsmear.export(data, tmp_path, friends=tmp_path, replicas=0).measurements["pt"]
    ratio = found.covariances["b"].sum() / found.covariances["normalisation of top"].sum()
    assert np.sqrt(ratio) == pytest.approx(5, rel=0.3)  # 100% against 20%
    assert found.truth is None


def test_part_of_a_data_set_cannot_take_its_whole_background(tmp_path, toy_model):
    a, b, w = (write(tmp_path / f"{i}.root", toys.smeared_events(50, i)) for i in range(3))
    unsmear.unfold_apply([a, b], model=toy_model, background=w, normalise="20")
    with pytest.raises(UnsmearError, match="all of its files"):
        unsmear.histogram(a, "pt", EDGES)
    for options, message in (
        ({}, "needs --luminosity"),
        ({"normalise": "500"}, "more jets than the data"),
        ({"normalise": "z=5"}, "names no background"),
        ({"normalise": "5+-1"}, "--normalise takes"),
        ({"luminosity": "2/fb"}, "records no cross section"),
    ):
        with pytest.raises(UnsmearError, match=message):
            unsmear.unfold_apply(a, model=toy_model, background=w, tag="b", **options)


def test_members_give_the_simulations_uncertainties(tmp_path):
    events = toys.smeared_events(2500, seed=1)
    other = write(tmp_path / "other.root", events | {"Jet_pt": 1.05 * events["Jet_pt"]})
    varied = [f"shower=files:{other}", "flat=weight:2"]
    options = {"dedicated": True, "steps": 60, "ensemble": 2, "workers": 1, "systematic": varied}
    model = unsmear.unfold_train(write(tmp_path / "sim.root", events), tmp_path / "m", **options)
    path = unfolded(tmp_path / "x.root", toys.smeared_events(20_000, seed=2), model.path)
    found = unsmear.histogram(path, "pt", [150, 1000])
    spectrum = unsmear.histogram(path, "pt", EDGES)
    # A dedicated model keeps its prior, and follows a shift by the posterior's share of it.
    slope = 20_000 * 0.05 * 0.45**2 / (0.45**2 + 0.15**2) * norm.pdf(np.log(153), 4.5, 0.45)
    assert error(found, "shower") == pytest.approx(slope, rel=0.25)
    flat_weight, members = (
        np.mean(error(spectrum, k) / spectrum.values) for k in ("flat", ENSEMBLE)
    )
    assert flat_weight < 0.001 < members < 0.05
    assert ENSEMBLE not in found.not_evaluated
    assert "no fair test" in unsmear.unfold_apply(tmp_path / "sim.root", model=model.path).notes[-1]


def test_the_step_of_a_truth_selection_is_kept(tmp_path):
    layout = {"base": "nanoaod", "truth_cuts": {"hard": "GenJet_pt[0] > 90 || GenJet_eta[0] > 1"}}
    training, data = (ak.Array(toys.smeared_events(40_000, seed)) for seed in (1, 2))
    model = unsmear.UnfoldingModel.train(training, layout=layout, dedicated=True, steps=200)
    found = model.histogram(data, "pt", [60, 80, 90, 100, 130], layout=layout)
    expected = 40_000 * np.diff(norm.cdf(np.log(found.edges), 4.5, 0.45)) * [0.25, 0.25, 1, 1]
    assert found.values == pytest.approx(expected, rel=0.2)  # the networks alone miss by 60%


def test_observables_of_jets_events_and_pairs(stored):
    jets = unsmear.load(stored).unfolded.UnfoldedJet
    jets = jets[(jets.pt > 60) & (abs(jets.eta) < 1)]
    options = {"min_pt": 60, "max_eta": 1, "replicas": 0}
    expected = np.histogram(flat(jets.energy), EDGES, weights=flat(jets.weight))[0]
    of_jets = unsmear.histogram(stored, lambda j: j.energy, EDGES, luminosity="2/fb", **options)
    assert (of_jets.unit, of_jets.corrected) == ("pb", True)
    assert of_jets.values == pytest.approx(expected / 2000)
    of_events = unsmear.histogram(stored, lambda j: ak.firsts(j.energy), EDGES, **options)
    assert of_events.values == pytest.approx(np.histogram(flat(jets.energy), EDGES)[0])
    assert "Not corrected for fakes" in repr(of_events)
    own = unsmear.histogram(stored, lambda j: (j.energy, 2 * j.weight), EDGES, **options)
    assert own.values == pytest.approx(2 * expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observable": lambda j: j.pt[j.pt > 80]}, "which weights"),
        ({"observable": lambda j: flat(j.pt)[:5]}, "for each event"),
        ({"observable": "mas"}, "Did you mean 'mass'"),
        ({"bins": 10}, "rising edges"),
        ({"bins": np.arange(1000)}, "limit is 300"),
        ({"luminosity": "139 fb"}, "such as 139/fb"),
        ({"systematic": "jer=resolution:1.05"}, "below 0.5"),
        ({"systematic": "jer=resolutoin:0.1"}, "Did you mean 'resolution'"),
        ({"systematic": "w=weight:Jet_pT[0]"}, "Did you mean 'Jet_pt'"),
        ({"systematic": "priorAverage=weight:1"}, "Two variations"),
        ({"tag": "other"}, "no 'other' friend"),
    ],
)
def test_mistakes_are_named(stored, options, message):
    with pytest.raises(UnsmearError, match=message):
        unsmear.histogram(stored, **{"observable": "pt", "bins": EDGES, **options})


def test_without_its_model_a_friend_gives_what_it_stores(tmp_path, toy_model):
    model = shutil.copy(toy_model, tmp_path / "model")
    path = unfolded(
        tmp_path / "x.root", toys.smeared_events(200, 1), model, systematic="r=resolution:0.1"
    )
    model.unlink()
    found = unsmear.histogram(path, "pt", EDGES)
    assert list(found.covariances) == [DATA, "r"]
    assert {"statistics through the context", "dependence on the prior"} < {*found.not_evaluated}
    with pytest.raises(UnsmearError, match="model has moved"):
        unsmear.histogram(path, "pt", EDGES, replicas=10)


def test_batch_jobs_store_the_replicas_of_one_run(stored, toy_model, tmp_path):
    context = unsmear.unfold_context(stored, tmp_path / "context").path
    part = {k: v[:500] for k, v in read(stored).items()}
    path = unfolded(
        tmp_path / "x.root", part, toy_model, context=context, variations=True, replicas=12
    )
    job, whole = (read(p.with_suffix(".unfolded.root"), "Unfolded") for p in (path, stored))
    name = "UnfoldedJet_replica7_pt"
    assert flat(job[name]) == pytest.approx(flat(whole[name][:500]), rel=1e-4)


def test_validation_fails_a_model_of_the_wrong_detector(tmp_path, toy_model):
    events = toys.smeared_events(8000, seed=4)
    path = unfolded(tmp_path / "x.root", events | {"Jet_pt": 1.1 * events["Jet_pt"]}, toy_model)
    tests = unsmear.report(path, tmp_path / "out", replicas=0).samples[0]["validation"]["unfolded"]
    here, held_out = ({v["test"]: v["result"] for v in found} for found in tests.values())
    assert [here[test] for test in ("Closure", "Stress test", "Calibration")] == ["failed"] * 3
    assert set(held_out.values()) == {"passed"}


def test_the_export_is_valid_and_holds_the_measurement(stored, tmp_path):
    done = unsmear.export(stored, tmp_path, luminosity="1/pb+-2%")
    validator = Path(sys.executable).with_name("hepdata-validate")
    checked = subprocess.run(
        [validator, "-a", done.hepdata], capture_output=True, text=True, check=False
    )
    assert checked.returncode == 0, checked.stdout
    with tarfile.open(done.hepdata) as archive:
        table = yaml.safe_load(archive.extractfile("pt.yaml"))
        assert b"Not evaluated" in archive.extractfile("submission.yaml").read()
    with uproot.open(done.root) as file:
        (values, edges), covariance = file["pt"].to_numpy(), file["pt_covariance"].values()
        assert file["pt"].variances() == pytest.approx(np.diag(covariance))
        assert "Not corrected for fakes" in file["recoil"].title
        assert file["pt_covariances/luminosity"].values() == pytest.approx(
            4e-4 * np.outer(values, values)
        )
    assert values.sum() == pytest.approx(4000 * norm.sf(np.log(30), 4.5, 0.45), rel=0.01)
    row = table["dependent_variables"][0]["values"][5]
    assert row["value"] * np.diff(edges)[5] == pytest.approx(values[5])
    total = np.hypot.reduce([e["symerror"] for e in row["errors"]]) * np.diff(edges)[5]
    assert total == pytest.approx(np.sqrt(covariance[5, 5]), rel=1e-4)
    with pytest.raises(UnsmearError, match="--overwrite"):
        unsmear.export(stored, tmp_path)
