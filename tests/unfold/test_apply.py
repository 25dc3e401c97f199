"""The shipped model on Pythia events, and what a friend promises."""

import shutil

import awkward as ak
import numpy as np
import pytest
import toys
from scipy.stats import wasserstein_distance
from toys import flat, read, write

import unsmear
from unsmear import UnsmearError
from unsmear.unfold import context
from unsmear.workflows.running.models import SHIPPED

MODEL = SHIPPED / "unfold-atlas-jets.safetensors"
FIELDS = ("pt", "eta", "phi", "mass", "weight", "status")


def apply(folder, name, events, **options):
    path = write(folder / f"{name}.root", events)
    return read(unsmear.unfold_apply(path, model=MODEL, **options).friends[0], "Unfolded")


def assert_same(a, b):
    for field in FIELDS:
        x, y = (friend[f"UnfoldedJet_{field}"] for friend in (a, b))
        assert ak.all(ak.num(x) == ak.num(y))
        assert flat(x) == pytest.approx(flat(y), rel=1e-3, abs=1e-3)


@pytest.fixture(scope="module")
def events(ttbar):
    return read(ttbar)


@pytest.fixture(scope="module")
def nominal(ttbar, tmp_path_factory):
    done = unsmear.unfold_apply(ttbar, output=tmp_path_factory.mktemp("nominal"))
    assert done.notes == []
    return read(done.friends[0], "Unfolded")


def fiducial(branches, name):
    return (branches[f"{name}_pt"] > 30) & (abs(branches[f"{name}_eta"]) < 2.5)


def test_spectra_close_on_independent_events(events, nominal):
    truth, detector = fiducial(events, "GenJet"), fiducial(events, "Jet")
    inside = fiducial(nominal, "UnfoldedJet")
    weight = flat(nominal["UnfoldedJet_weight"][inside])
    assert weight.sum() == pytest.approx(ak.sum(truth), rel=0.015)
    for field, factor in (("pt", 15), ("mass", 5)):
        true = flat(events[f"GenJet_{field}"][truth])
        before = wasserstein_distance(flat(events[f"Jet_{field}"][detector]), true)
        after = wasserstein_distance(flat(nominal[f"UnfoldedJet_{field}"][inside]), true, weight)
        assert after < before / factor


def test_dijets_keep_their_balance(tmp_path):
    path = unsmear.generate("dijet", 1500, tmp_path / "x.root", seed=7).path
    unsmear.unfold_apply(path)
    events = unsmear.load(path)

    def recoil(jets):
        jets = jets[(jets.pt > 30) & (abs(jets.eta) < 2.5)]
        return flat(np.hypot(ak.sum(jets.px, axis=1), ak.sum(jets.py, axis=1)))

    truth, detector, unfolded = map(
        recoil, (events.GenJet, events.Jet, events.unfolded.UnfoldedJet)
    )
    assert wasserstein_distance(unfolded, truth) < wasserstein_distance(detector, truth) / 4


def test_output_is_physical(nominal):
    assert ak.min(nominal["UnfoldedJet_pt"]) > 0
    assert ak.min(nominal["UnfoldedJet_mass"]) >= 0
    assert ak.max(abs(nominal["UnfoldedJet_phi"])) <= np.float32(np.pi)


def test_truth_chunks_and_threads_change_nothing(tmp_path, events, nominal):
    observed = {k: v for k, v in events.items() if "Gen" not in k and "gen" not in k}
    assert_same(apply(tmp_path, "data", observed, chunk_size=77, workers=1), nominal)


def test_jet_order_precision_and_phi_convention_change_nothing(tmp_path, events, nominal):
    odd = {k: v[:, ::-1] if k.startswith("Jet") else v for k, v in events.items()}
    odd["Jet_pt"] = ak.values_astype(odd["Jet_pt"], np.float64)
    odd["Jet_phi"] = ak.values_astype(odd["Jet_phi"], np.float64) % (2 * np.pi)
    found = apply(tmp_path, "odd", odd)
    assert_same({k: v[:, ::-1] for k, v in found.items() if "Jet" in k}, nominal)


def test_another_seed_is_another_draw(tmp_path, events, nominal):
    other = apply(tmp_path, "x", events, seed=1)
    assert not ak.any(other["UnfoldedJet_pt"] == nominal["UnfoldedJet_pt"])


def test_batch_jobs_with_a_saved_context_equal_one_run(tmp_path, events, monkeypatch):
    monkeypatch.setattr(context, "EXCERPT_JETS", 3000)  # so that the excerpt is a real choice
    whole = apply(tmp_path, "whole", events)
    halves = [{k: v[part] for k, v in events.items()} for part in (slice(700), slice(700, None))]
    paths = [write(tmp_path / f"{i}.root", half) for i, half in enumerate(halves)]
    saved = unsmear.unfold_context(paths[::-1], tmp_path / "context", chunk_size=300).path
    jobs = [
        read(unsmear.unfold_apply(p, model=MODEL, context=saved).friends[0], "Unfolded")
        for p in paths
    ]
    assert_same({k: ak.concatenate([job[k] for job in jobs]) for k in whole}, whole)


def test_unsound_jets_are_flagged_and_spoil_nothing(tmp_path, events, nominal):
    bad = {"pt": [np.nan, 0, 50, -3], "eta": [0, 0, np.inf, 0], "phi": [0] * 4, "mass": [1] * 4}
    spoilt = {k: v for k, v in events.items() if k != "Jet_genJetIdx"}
    for field, values in bad.items():
        extra = np.tile(np.float32(values), (2000, 1))
        spoilt[f"Jet_{field}"] = ak.concatenate(
            [ak.from_regular(extra), events[f"Jet_{field}"]], axis=1
        )
    found = {k: v for k, v in apply(tmp_path, "x", spoilt).items() if "Jet" in k}
    assert ak.all(found["UnfoldedJet_status"][:, :4] == 2)
    assert all(ak.all(found[f"UnfoldedJet_{field}"][:, :4] == 0) for field in FIELDS[:-1])
    assert_same({k: v[:, 4:] for k, v in found.items()}, nominal)


@pytest.mark.parametrize("counts", [[], [0, 0], [1], [0, 3, 0], [300]])
def test_small_data_sets_get_a_sound_result_and_a_message(tmp_path, counts):
    n, rng = sum(counts), np.random.default_rng(0)
    jets = toys.jets(
        "Jet", np.array(counts, int), np.full(n, 66), *rng.uniform(-2, 2, (2, n)), np.full(n, 10)
    )
    done = unsmear.unfold_apply(write(tmp_path / "x.root", jets), model=MODEL)
    pt = read(done.friends[0], "Unfolded")["UnfoldedJet_pt"]
    assert ak.num(pt).tolist() == counts
    assert np.all((flat(pt) > 55) & (flat(pt) < 160))  # 66 GeV is what 100 GeV looks like
    assert "too few for a full context" in done.notes[0]


def test_jets_far_above_the_training_range_are_finite_with_status_1(tmp_path, events):
    far = events | {"Jet_pt": events["Jet_pt"] * np.float32([1e4] * 3 + [1] * 1997)}
    found = apply(tmp_path, "x", far)
    assert ak.all(found["UnfoldedJet_status"][:3] == 1)
    assert ak.mean(found["UnfoldedJet_status"][3:]) < 1e-3
    assert all(np.isfinite(flat(found[f"UnfoldedJet_{field}"])).all() for field in FIELDS)


def test_a_data_set_unlike_the_training_is_reported(tmp_path, events):
    heavy = write(tmp_path / "x.root", events | {"Jet_mass": 5 * events["Jet_mass"]})
    (note,) = unsmear.unfold_apply(heavy, model=MODEL).notes
    assert "unlike anything" in note
    assert "m / pT" in note


def test_models_refuse_files_that_are_known_to_differ(tmp_path, events, noisy):
    with pytest.raises(UnsmearError, match=r"no model ships.*unfold train"):
        unsmear.unfold_apply(write(tmp_path / "x.root", events))
    wide = unsmear.generate("dijet", 2, tmp_path / "wide.root", radius=0.8).path
    with pytest.raises(UnsmearError, match="no model ships"):
        unsmear.unfold_apply(wide)
    with pytest.raises(UnsmearError, match="jet radius"):
        unsmear.unfold_apply(wide, model=MODEL)
    with pytest.raises(UnsmearError, match="detector card"):
        unsmear.unfold_apply(noisy, model=MODEL, output=tmp_path)
    assert unsmear.unfold_apply(wide, model=MODEL, force=True).friends[0].exists()


def test_bad_model_files(tmp_path, ttbar):
    with pytest.raises(UnsmearError, match="wrong kind of file"):
        unsmear.unfold_apply(ttbar, context=MODEL, output=tmp_path)
    model = shutil.copy(MODEL, tmp_path / "model")
    model.write_bytes(MODEL.read_bytes()[:-10])
    with pytest.raises(UnsmearError, match="truncated"):
        unsmear.unfold_apply(ttbar, model=model, output=tmp_path)
    model.write_bytes(MODEL.read_bytes().replace(b'format_version\\": 1', b'format_version\\": 9'))
    with pytest.raises(UnsmearError, match="newer format"):
        unsmear.unfold_apply(ttbar, model=model, output=tmp_path)
    assert max(path.stat().st_size for path in SHIPPED.iterdir()) < 2e6


def test_cleaned_jets_can_be_trained_on_and_unfolded(tmp_path, crowded):
    unsmear.pileup_apply(crowded, method="puppi", output=tmp_path)
    shared = {"jets": "puppi", "friends": tmp_path}
    model = unsmear.unfold_train(
        crowded, tmp_path / "model", steps=20, dedicated=True, **shared
    ).path
    done = unsmear.unfold_apply(crowded, model=model, output=tmp_path, **shared)
    assert done.friends == [tmp_path / "crowded.puppi-unfolded.root"]
    assert "no fair test" in done.notes[-1]
    events = unsmear.load(crowded, friends=tmp_path, fields=[])
    assert ak.max(events["puppi-unfolded"].UnfoldedJet.deltaR(events.puppi.CleanJet)) < 0.5
    with pytest.raises(UnsmearError, match="jet collection"):
        unsmear.unfold_apply(crowded, model=model, output=tmp_path)
