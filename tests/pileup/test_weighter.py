from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from toys import flat, read, write

import unsmear
from unsmear import UnsmearError

NEEDED = [*(f"PFCands_{f}" for f in ("pt", "eta", "phi", "mass", "charge", "vertex")), "PV_npvs"]


def observed(path, n_events=None, ids=False):
    names = NEEDED + ["PFCands_pdgId"] * ids
    return {name: values[:n_events] for name, values in read(path).items() if name in names}


def apply(folder, name, events, **options):
    return read(unsmear.pileup_apply(write(folder / name, events), **options).friends[0], "Pileup")


def test_the_learned_weights_beat_puppi_at_mu_140(tmp_path, crowded, weighter):
    unsmear.pileup_apply(crowded, model=weighter, output=tmp_path)
    unsmear.pileup_apply(crowded, method="puppi", output=tmp_path)
    events = unsmear.load(crowded, fields=["GenJet", "PFCands"], friends=tmp_path)
    truth = events.GenJet[:, :2]
    truth = truth[(truth.pt > 100) & (abs(truth.eta) < 2.5)]

    def median_and_resolution(jets, field):
        pairs = ak.cartesian({"truth": truth, "jet": jets})
        pairs = pairs[pairs.truth.deltaR(pairs.jet) < 0.2]
        low, median, high = np.percentile(flat(pairs.jet[field] / pairs.truth[field]), [25, 50, 75])
        return median, (high - low) / median

    for field, bias in (("pt", 0.01), ("mass", 0.06)):
        median, ours = median_and_resolution(events.wotan.CleanJet, field)
        assert median == pytest.approx(1, abs=bias)
        assert ours < 0.85 * median_and_resolution(events.puppi.CleanJet, field)[1]
    weight, particles = events.wotan.Cand.weight, events.PFCands
    assert ak.all((weight >= 0) & (weight <= 1))
    assert flat(events.wotan.CleanMET.px) == pytest.approx(
        -flat(ak.sum(weight * particles.px, axis=1)), abs=0.05
    )


def test_training_reads_no_truth(tmp_path, noisy, clean):
    bare = [write(tmp_path / path.name, observed(path, ids=True)) for path in (noisy, clean)]
    models = [
        unsmear.pileup_train(noisy=a, clean=b, output=tmp_path / f"model{i}", steps=4).path
        for i, (a, b) in enumerate([(noisy, clean), bare])
    ]
    events = observed(noisy, 2, ids=True)
    a, b = (
        apply(tmp_path, f"{i}.root", events, model=m)["Cand_weight"] for i, m in enumerate(models)
    )
    assert ak.array_equal(a, b)


def test_particle_ids_help_and_a_file_without_them_is_not_biased(tmp_path, crowded):
    model = Path(unsmear.__file__).parent / "pretrained/pileup-ideal-particles.safetensors"
    events, truth = observed(crowded, 30, ids=True), read(crowded)["PFCands_hardFraction"][:30]
    full, bare = (
        flat(apply(tmp_path, f"{i}.root", e, model=model)["Cand_weight"])
        for i, e in enumerate([events, observed(crowded, 30)])
    )
    pt, truth = flat(events["PFCands_pt"] * (events["PFCands_vertex"] < 0)), flat(truth)
    errors = [np.minimum(pt, 5) ** 2 @ (weight - truth) ** 2 for weight in (full, bare)]
    assert errors[0] < 0.98 * errors[1]
    assert pt @ bare == pytest.approx(pt @ full, rel=0.02)


@pytest.mark.parametrize("codes", [(0, 0), (4, 5), (-999, -999), (130, 130), (np.nan, np.nan)])
def test_placeholders_and_other_numberings_count_as_no_ids(tmp_path, crowded, weighter, codes):
    events = observed(crowded, 2, ids=True)
    events["PFCands_pdgId"] = ak.where(events["PFCands_pdgId"] == 22, *codes)
    done = unsmear.pileup_apply(write(tmp_path / "a.root", events), model=weighter)
    bare = apply(tmp_path, "b.root", observed(crowded, 2), model=weighter)
    assert ak.array_equal(read(done.friends[0], "Pileup")["Cand_weight"], bare["Cand_weight"])
    assert "without a usable pdgId" in str(done)


def test_a_layout_can_leave_the_ids_out(tmp_path, crowded, weighter):
    path = write(tmp_path / "a.root", observed(crowded, 2, ids=True))
    layout = {"base": "nanoaod", "PFCands": {"pdgId": False}}
    assert "pdgId" not in str(unsmear.pileup_apply(path, model=weighter))
    with pytest.raises(UnsmearError, match=r"needs PFCands_pdgId.*again with --overwrite"):
        unsmear.load(path, layout=layout)
    assert "pdgId" in str(unsmear.pileup_apply(path, model=weighter, layout=layout, overwrite=True))
    with pytest.raises(UnsmearError, match=r"PFCands\.pdgId: Input should be a valid string$"):
        unsmear.load(path, layout=layout | {"PFCands": {"pdgId": True}})


@pytest.mark.parametrize("code", [None, 0])
def test_ids_that_one_sample_lacks_are_not_learned(tmp_path, noisy, clean, code):
    """They would mark the clean particles of each mixed event."""
    events = observed(noisy)
    events |= {} if code is None else {"PFCands_pdgId": 0 * events["PFCands_charge"]}
    samples = {"noisy": write(tmp_path / "noisy.root", events), "clean": clean}
    model = unsmear.pileup_train(**samples, output=tmp_path / "model", steps=4)
    assert "without pdgId" in str(model)
    a, b = (
        apply(tmp_path, f"{ids}.root", observed(noisy, 2, ids), model=model.path) for ids in (0, 1)
    )
    assert ak.array_equal(a["Cand_weight"], b["Cand_weight"])


@pytest.mark.parametrize("change", ["pdgId", "radius", "PUPPI"])
def test_jets_that_were_cleaned_in_two_ways_are_no_one_data_set(
    tmp_path, crowded, weighter, change
):
    options = {"tag": "x"} | ({"method": "puppi"} if change == "PUPPI" else {"model": weighter})
    other = {"radius": {"radius": 0.8}, "PUPPI": {"puppi": "pumml"}}.get(change, {})
    apply(tmp_path, "a.root", observed(crowded, 2, ids=True), **options)
    apply(tmp_path, "b.root", observed(crowded, 2, ids=change != "pdgId"), **options, **other)
    with pytest.raises(UnsmearError, match=f"differs from the other events in its .*{change}"):
        unsmear.unfold_context(tmp_path, output=tmp_path / "context", jets="x")


def test_the_supervised_recipe_learns_from_labels(tmp_path, noisy, crowded):
    model = unsmear.pileup_train(
        noisy=noisy, output=tmp_path / "m", recipe="supervised", steps=60
    ).path
    events = {name: values[:10] for name, values in read(crowded).items()}
    weight = apply(tmp_path, "x.root", events, model=model)["Cand_weight"]
    chosen = (events["PFCands_vertex"] < 0) & (events["PFCands_pt"] > 1)
    assert (
        np.corrcoef(flat(weight[chosen]), flat(events["PFCands_hardFraction"][chosen]))[0, 1] > 0.6
    )


@pytest.fixture(params=["model", "puppi", "softkiller", "chs"])
def method(request, weighter):
    return {"model": weighter} if request.param == "model" else {"method": request.param}


def test_reordering_particles_reorders_the_weights(tmp_path, crowded, method):
    events = observed(crowded, 3, ids=True)
    backwards = {k: v[:, ::-1] if k != "PV_npvs" else v for k, v in events.items()}
    a, b = (
        apply(tmp_path, "a.root", events, **method),
        apply(tmp_path, "b.root", backwards, chunk_size=1, **method),
    )
    assert flat(a["Cand_weight"]) == pytest.approx(flat(b["Cand_weight"][:, ::-1]), abs=1e-4)
    assert flat(a["CleanJet_pt"]) == pytest.approx(flat(b["CleanJet_pt"]), rel=1e-4)


def test_turning_an_event_in_phi_changes_no_weight(tmp_path, crowded, weighter):
    events = observed(crowded, 3, ids=True)
    turned = events | {"PFCands_phi": events["PFCands_phi"] + 2}
    a, b = (apply(tmp_path, f"{i}.root", e, model=weighter) for i, e in enumerate([events, turned]))
    assert np.mean(np.abs(flat(a["Cand_weight"] - b["Cand_weight"])) < 1e-3) > 0.999


def test_unsound_particles_get_weight_0_and_spoil_nothing(tmp_path, crowded, method):
    events = observed(crowded, 2)
    spoilt = dict(events)
    for name in NEEDED[:-1]:
        bad = {"PFCands_pt": [np.nan, 0, 5], "PFCands_eta": [0, 0, np.inf]}.get(name, [0, 0, 0])
        spoilt[name] = ak.concatenate([ak.Array([bad, bad]), events[name]], axis=1)
    a, b = apply(tmp_path, "a.root", events, **method), apply(tmp_path, "b.root", spoilt, **method)
    assert ak.all(b["Cand_weight"][:, :3] == 0)
    assert ak.array_equal(a["Cand_weight"], b["Cand_weight"][:, 3:])
    assert ak.array_equal(a["CleanMET_pt"], b["CleanMET_pt"])


@pytest.mark.parametrize(("n_events", "n_particles"), [(0, 0), (2, 0), (1, 1)])
def test_empty_events_keep_their_entries(tmp_path, crowded, method, n_events, n_particles):
    events = {
        k: v[:n_events, :n_particles] if v.ndim > 1 else v[:n_events]
        for k, v in observed(crowded).items()
    }
    friend = apply(tmp_path, "x.root", events, **method)
    assert ak.num(friend["Cand_weight"]).tolist() == [n_particles] * n_events


def test_training_refuses_samples_that_do_not_belong_together(tmp_path, noisy, clean):
    with pytest.raises(UnsmearError, match="swapped"):
        unsmear.pileup_train(noisy=clean, clean=noisy, output=tmp_path / "model")
    soft = unsmear.generate("minbias", 50, tmp_path / "x.root", detector="ideal-particles", seed=1)
    with pytest.raises(UnsmearError, match="different hard processes"):
        unsmear.pileup_train(noisy=noisy, clean=soft.path, output=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_event_weights_count_in_training(tmp_path, noisy, clean):
    """Weights that keep only the softest clean events make it another hard process."""
    events = observed(clean)
    hardness = flat(ak.sum(events["PFCands_pt"][events["PFCands_vertex"] == 0], axis=1))
    weights = {"genWeight": 1.0 * (hardness < np.percentile(hardness, 25))}
    with pytest.raises(UnsmearError, match="different hard processes"):
        unsmear.pileup_train(
            noisy=noisy, clean=write(tmp_path / "x.root", events | weights), output=tmp_path / "m"
        )


def test_the_shipped_model_is_chosen_by_the_detector_and_beats_puppi_in_met(tmp_path):
    path = unsmear.generate(
        "ttbar", 60, tmp_path / "x.root", pileup=100, pool_size=400, seed=5
    ).path
    (made,) = unsmear.inspect(unsmear.pileup_apply(path).friends[0]).files.values()
    assert made["model"] == "pileup-cms-particles.safetensors"
    unsmear.pileup_apply(path, method="puppi")
    events = unsmear.load(path)
    ours, puppi = (np.median((events[t].CleanMET - events.GenMET).pt) for t in ("wotan", "puppi"))
    assert ours < 0.9 * puppi
    forward = (abs(events.PFCands.eta) > 4) & (events.PFCands.hardFraction == 0)
    assert ak.mean(events.wotan.Cand.weight[forward]) < 0.05  # no tracks to lean on there
    with pytest.raises(UnsmearError, match=r"no model ships.*pileup train"):
        unsmear.pileup_apply(write(tmp_path / "bare.root", observed(path, 2)))


@pytest.mark.parametrize("recipe", ["paper", "total"])
def test_the_papers_recipes_learn_to_keep_hard_neutrals(tmp_path, noisy, clean, recipe):
    if recipe == "total":
        with pytest.raises(UnsmearError, match="same hard events"):
            unsmear.pileup_train(noisy=noisy, clean=clean, output=tmp_path / "m", recipe=recipe)
        options = {"detector": "ideal-particles", "seed": 2}
        clean = unsmear.generate("scalar", 40, tmp_path / "twin.root", **options).path
    model = unsmear.pileup_train(
        noisy=noisy, clean=clean, output=tmp_path / "m", recipe=recipe, steps=80
    )
    events = {name: values[:10] for name, values in read(noisy).items()}
    weight = apply(tmp_path, "x.root", events, model=model.path)["Cand_weight"]
    neutral, hard = events["PFCands_vertex"] < 0, events["PFCands_hardFraction"] == 1
    kept = [
        ak.sum((weight * events["PFCands_pt"])[chosen]) / ak.sum(events["PFCands_pt"][chosen])
        for chosen in (neutral & hard, neutral & ~hard)
    ]
    assert kept[0] > 0.5 > 0.1 > kept[1]
