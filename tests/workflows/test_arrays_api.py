import awkward as ak
import numpy as np
import pytest
import toys
import vector
from toys import flat

import unsmear
from unsmear import UnsmearError


def test_arrays_unfold_as_their_file_does(ttbar, tmp_path):
    unsmear.unfold_apply(ttbar, output=tmp_path)
    events = unsmear.load(ttbar, friends=tmp_path)
    model = unsmear.UnfoldingModel.load("atlas-jets")
    assert "atlas-jets" in repr(model)
    found = model.unfold(events)
    assert flat(found.energy) == pytest.approx(flat(events.unfolded.UnfoldedJet.energy), rel=1e-4)


def test_a_model_trained_on_arrays_serves_the_commands(tmp_path):
    events = toys.smeared_events(3000, seed=1)
    model = unsmear.UnfoldingModel.train(ak.Array(events), dedicated=True, steps=50)
    path = toys.write(tmp_path / "x.root", events)
    unsmear.unfold_apply(path, model=model.save(tmp_path / "model"))
    found = unsmear.load(path).unfolded.UnfoldedJet.pt
    assert ak.mean(found) == pytest.approx(ak.mean(events["GenJet_pt"]), rel=0.03)
    with pytest.raises(UnsmearError, match="has no Jet_pt"):
        model.unfold(ak.Array({"x": np.ones(3)}))


def test_vectors_may_store_other_coordinates(ttbar):
    events, model = unsmear.load(ttbar)[:50], unsmear.UnfoldingModel.load("atlas-jets")
    jets = vector.zip({name: events.Jet[name] for name in ("pt", "eta", "phi", "mass")})
    assert "pt" not in jets.fields
    a, b = (model.unfold(ak.zip({"Jet": j}, depth_limit=1)) for j in (jets, events.Jet))
    assert ak.array_equal(a.pt, b.pt)


def test_loaded_cuts_stay_in_force(ttbar):
    events = unsmear.load(ttbar, layout={"base": "nanoaod", "Jet": {"cuts": {"a": "Jet_pt > 40"}}})
    found = unsmear.UnfoldingModel.load("atlas-jets").unfold(events[:50])
    assert ak.array_equal(found.status == 2, events.Jet.pt[:50] <= 40)


def test_arrays_are_cleaned_as_their_file_is(noisy, clean, tmp_path):
    events = unsmear.load(noisy)
    model = unsmear.PileupModel.train(events, unsmear.load(clean), steps=3)
    trained = unsmear.pileup_train(noisy=noisy, clean=clean, output=tmp_path / "m", steps=3)
    unsmear.pileup_apply(noisy, model=trained.path, output=tmp_path)
    expected, found = unsmear.load(noisy, friends=tmp_path).wotan[:3], model.clean(events[:3])
    assert flat(found.CleanJet.pt) == pytest.approx(flat(expected.CleanJet.pt), rel=1e-4)
    assert flat(found.CleanMET.px) == pytest.approx(flat(expected.CleanMET.px), rel=1e-3)
