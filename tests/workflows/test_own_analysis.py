"""Users' own files, selections, weights and mixtures."""

import subprocess
import sys
import threading
from functools import partial
from http.server import ThreadingHTTPServer

import awkward as ak
import numpy as np
import pytest
import toys
import uproot
import vector
from RangeHTTPServer import RangeRequestHandler
from toys import flat, read, write

import unsmear
from unsmear import UnsmearError
from unsmear.learn.model_file import read_model
from unsmear.unfold.model import Unfolder
from unsmear.workflows.running import checkpoints

vector.register_awkward()


def cut(**sections):
    return {"base": "nanoaod", **sections}


def test_nanoaod_drops_bad_jets_and_leptons_at_both_levels(outside, toy_model, tmp_path):
    path = outside / "cms/nano_dy.root"
    with uproot.open(path) as file:
        raw = file["Events"].arrays(filter_name=["Jet_*", "Muon_*", "Electron_*"], how="zip")
    jets, muons, electrons = (
        ak.with_name(raw[k], "Momentum4D") for k in ("Jet", "Muon", "Electron")
    )
    muons = muons[(muons.pt > 15) & muons.looseId & (muons.pfRelIso04_all < 0.25)]
    rejected = jets.jetId < 2
    for leptons in (muons, electrons[(electrons.pt > 15) & (electrons.cutBased >= 2)]):
        jet, lepton = ak.unzip(ak.cartesian([jets, leptons], nested=True))
        rejected = rejected | ak.any(jet.deltaR(lepton) < 0.4, axis=2)
    done = unsmear.unfold_apply(path, model=toy_model, output=tmp_path)
    assert (
        read(done.friends[0], "Unfolded")["UnfoldedJet_status"] == 2
    ).tolist() == rejected.tolist()
    assert done.counts["unfolded"] == 188 - ak.sum(rejected) < 170
    assert "fail 'no muon'" in str(done)
    truth = unsmear.load(path).GenJet
    assert 0.3 < ak.mean(truth.failed[(truth.pt > 30) & (abs(truth.eta) < 2.5)] > 0) < 0.7
    assert unsmear.report(path, tmp_path / "report", friends=tmp_path).page.exists()


@pytest.mark.parametrize(
    ("name", "n_particles"),
    [("cms/pfnano.root", 18_197), ("delphes/cms_ttbar_pileup50.root", None)],
)
def test_experiments_particles_get_weights(outside, weighter, tmp_path, name, n_particles):
    unsmear.pileup_apply(outside / name, method="puppi", output=tmp_path)
    done = unsmear.pileup_apply(outside / name, model=weighter, output=tmp_path)
    events = unsmear.load(outside / name, friends=tmp_path, fields=["PFCands"])
    with uproot.open(outside / name) as file:
        sizes = ("EFlowTrack_size", "EFlowPhoton_size", "EFlowNeutralHadron_size")
        expected = n_particles or sum(ak.sum(file["Delphes"][size].array()) for size in sizes)
    assert done.counts["particles"] == expected
    particles = events.PFCands
    assert ak.all((particles.vertex < 0) == (particles.charge == 0))
    assert ak.all(particles.charge[(particles.pdgId == 22) | (particles.pdgId == 130)] == 0)
    assert ak.sum(particles.pdgId == 22) > 0 < ak.sum(particles.pdgId == 130)
    tracks = particles.charge != 0
    assert 0.02 < ak.mean(particles.vertex[tracks] == 0) < 0.5
    assert ak.all(events.puppi.Cand.weight[tracks] == (particles.vertex[tracks] == 0))


def test_a_groomed_mass_is_unfolded_to_a_truth_mass(outside, tmp_path):
    def collection(name, mass):
        return {field: f"{name}_{field}" for field in ("pt", "eta", "phi")} | {"mass": mass}

    layout = cut(
        Jet=collection("FatJet", "FatJet_msoftdrop"),
        GenJet=collection("GenJetAK8", "GenJetAK8_mass"),
        match_radius=0.4,
    )
    path = outside / "cms/nano_tt_v12.root"
    model = unsmear.unfold_train(
        path, tmp_path / "m", layout=layout, steps=100, dedicated=True
    ).path
    unsmear.unfold_apply(path, model=model, layout=layout, output=tmp_path)
    events = unsmear.load(path, layout=layout, friends=tmp_path)
    groomed, unfolded = flat(events.Jet.mass), flat(events.unfolded.UnfoldedJet.mass)
    truth = flat(events.GenJet.mass[events.GenJet.pt > 170])
    assert abs(np.median(unfolded) - np.median(truth)) < abs(np.median(groomed) - np.median(truth))
    with pytest.raises(UnsmearError, match="jet branches"):
        unsmear.unfold_apply(path, model=model, output=tmp_path, tag="plain")


@pytest.mark.parametrize("fields", [("px", "py", "pz", "E"), ("pt", "eta", "phi", "E")])
def test_inspect_drafts_a_layout_that_works(tmp_path, fields):
    events = toys.smeared_events(40, seed=1)
    branches = {"evtWeight": np.full(40, 0.5)}
    for ours, theirs in (("Jet", "recoJet"), ("GenJet", "truthJet")):
        columns = {
            k: ak.values_astype(events[f"{ours}_{k}"], float) for k in ("pt", "eta", "phi", "mass")
        }
        jets = 1000 * ak.zip(columns, with_name="Momentum4D")
        branches |= {f"{theirs}{field.capitalize()}": getattr(jets, field) for field in fields}
    path = write(tmp_path / "x.root", branches, "nominal")
    layout = tmp_path / "layout.toml"
    layout.write_text("tree =" + str(unsmear.inspect(path)).split("tree =")[1])
    loaded = unsmear.load(path, layout=layout)
    for name, values in events.items():
        assert flat(loaded[tuple(name.split("_"))]) == pytest.approx(flat(values), rel=1e-5)
    assert ak.all(loaded.genWeight == 0.5)
    assert "unfold train: yes" in str(unsmear.inspect(path, layout=layout))


@pytest.mark.parametrize("prefix", ["pf_", "particle_", "cand"])
def test_inspect_drafts_particles_and_takes_no_lepton_for_a_jet(tmp_path, crowded, prefix):
    events = unsmear.load(crowded, tags=[])[:3]
    fields = ("pt", "eta", "phi", "mass", "charge", "vertex", "pdgId")
    branches = {prefix + k[0].upper() + k[1:]: events.PFCands[k] for k in fields}
    branches |= {f"mu_{k}": events.PFCands[k][:, :1] for k in fields[:5]}
    path = write(tmp_path / "x.root", branches | {"nVtx": events.PV_npvs}, "tree")
    layout = tmp_path / "layout.toml"
    layout.write_text("tree =" + str(unsmear.inspect(path)).split("tree =")[1])
    loaded = unsmear.load(path, layout=layout)
    assert {*loaded.fields} == {"entry", "PV_npvs", "PFCands"}
    assert all(ak.all(loaded.PFCands[k] == events.PFCands[k]) for k in fields)
    assert "none fits" not in str(unsmear.inspect(path, layout=layout))


def test_inspect_shows_provenance(toy_model, tmp_path):
    friend = unsmear.unfold_apply(
        write(tmp_path / "x.root", toys.smeared_events(5, 1)), model=toy_model
    )
    (model,), (made,) = (unsmear.inspect(f).files.values() for f in (toy_model, friend.friends[0]))
    assert (model["recipe"], made["model_hash"]) == ("default", model["hash"])


def test_a_selection_is_corrected_for_and_binds_its_model(tmp_path):
    """A trigger loses 40% of the events, and only those with a truth eta above 0 are measured."""

    def sample(name, seed):
        fired = np.random.default_rng(seed).random(20_000) < 0.6
        write(
            tmp_path / f"{name}.extra.root",
            {"fired": fired, "factor": np.full(20_000, 2.0)},
            "mine",
        )
        return write(tmp_path / f"{name}.root", toys.smeared_events(20_000, seed + 1)), fired

    layout = cut(
        friends={"mine": "{stem}.extra.root"},
        genWeight="mine.factor",
        cuts={"trigger": "mine.fired"},
        truth_cuts={"forward": lambda branches: branches["GenJet_eta"][:, 0] > 0},
    )
    (training, _), (data, fired) = sample("train", 1), sample("data", 5)
    model = unsmear.unfold_train(training, tmp_path / "m", layout=layout, steps=250, dedicated=True)
    assert model.left_out["truth jets in events that fail 'forward'"] == pytest.approx(
        1e4, rel=0.03
    )
    done = unsmear.unfold_apply(data, model=model.path, layout=layout)
    assert done.counts["jets in events that fail 'trigger'"] == np.sum(~fired)
    assert np.array_equal(
        flat(read(done.friends[0], "Unfolded")["UnfoldedJet_status"]) == 2, ~fired
    )
    levels = unsmear.report(data, tmp_path / "out", layout=layout).samples[0]["levels"]
    truth = read(data)
    expected = 2 * ak.sum((truth["GenJet_eta"] > 0) & (truth["GenJet_pt"] > 30))
    assert levels["unfolded"]["fiducial_jets"] == pytest.approx(expected, rel=0.04)
    with pytest.raises(UnsmearError, match="its selection"):
        unsmear.unfold_apply(data, model=model.path, tag="b")
    with pytest.raises(UnsmearError, match="another selection"):
        unsmear.report(data, tmp_path / "other")


def test_cuts_act_before_the_context(tmp_path, toy_model):
    events = toys.smeared_events(2000, seed=3)
    keep = flat(events["Jet_pt"]) > 80
    skim = write(tmp_path / "skim.root", {k: v[keep] for k, v in events.items()})
    layout = cut(Jet={"cuts": {"hard": "Jet_pt > 80"}})
    whole = unsmear.unfold_context(
        write(tmp_path / "x.root", events), tmp_path / "a", layout=layout
    )
    assert whole.hash == unsmear.unfold_context(skim, tmp_path / "b").hash


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (cut(cuts={"hard": "Jet_pt > 80"}), "one value for each event"),
        (cut(cuts={"hard": "Jet_pT[0] > 80"}), "Did you mean 'Jet_pt'"),
        (cut(genWeight="weigth"), "no branch 'weigth'"),
        (cut(cuts={"hard": ""}), "cuts.hard.*at least 1 character"),
        (cut(cutz={}), "Did you mean 'cuts'"),
        ({"base": "nanoad"}, "Did you mean 'nanoaod'"),
        (cut(Jet={"pt": "Jet_pt", "phi": "Jet_phi"}), "eta, mass cannot be worked out"),
    ],
)
def test_layout_mistakes_are_named(tmp_path, layout, message):
    with pytest.raises(UnsmearError, match=message):
        unsmear.load(write(tmp_path / "x.root", toys.smeared_events(5, 1)), layout=layout)


def test_a_match_index_past_the_end_is_no_match(tmp_path):
    index = np.repeat([0, 1, 7, -1], [100, 10, 10, 10])[:, None].tolist()
    path = write(tmp_path / "x.root", toys.smeared_events(130, 1) | {"Jet_genJetIdx": index})
    model = unsmear.unfold_train(path, tmp_path / "m", steps=2, dedicated=True).path
    assert read_model(model).settings["matched_jets"] == 100


def test_a_negative_mass_is_a_mass_of_zero(tmp_path, toy_model):
    events = toys.smeared_events(50, seed=1)
    paths = [
        write(tmp_path / f"{i}.root", events | {"Jet_mass": factor * events["Jet_mass"]})
        for i, factor in enumerate([0, -0.01])
    ]
    a, b = (read(unsmear.unfold_apply(p, model=toy_model).friends[0], "Unfolded") for p in paths)
    assert ak.array_equal(a["UnfoldedJet_mass"], b["UnfoldedJet_mass"])
    assert ak.all(a["UnfoldedJet_mass"] >= 0)


def test_samples_are_normalised_once_and_mixed_as_asked(tmp_path):
    fast = ["PartonLevel:all = off", "HadronLevel:all = off"]
    made = [
        unsmear.generate(process, n, tmp_path / f"{i}.root", seed=i + 1, set=fast)
        for i, (process, n) in enumerate([("ttbar", 50), ("ttbar", 50), ("wjets", 20)])
    ]

    def totals(files, mix):
        weights = flat(unsmear.load(files, mix=mix).genWeight)
        return weights[:100].sum(), weights[100:].sum()

    top, w = (made[0].cross_section + made[1].cross_section) / 2, made[2].cross_section
    assert totals(tmp_path, "cross-section") == pytest.approx((top, w), rel=1e-3)
    assert totals(tmp_path, "ttbar=0.7, wjets=0.3") == pytest.approx((0.7, 0.3))
    named = [f"top={tmp_path}/[01].root", f"w={tmp_path}/2.root"]
    assert totals(named, "top=830pb,w=6e4pb") == pytest.approx((830, 6e4))
    for mix, message in (
        ("top=0.5,w=0.4", "add up to 0.9"),
        ("top=1", "leaves out"),
        ("x", "takes"),
    ):
        with pytest.raises(UnsmearError, match=message):
            totals(named, mix)


def test_data_and_simulation_are_never_pooled(tmp_path, toy_model):
    events = toys.smeared_events(5, seed=1)
    write(tmp_path / "mc.root", events)
    write(tmp_path / "data.root", {k: v for k, v in events.items() if k.startswith("Jet")})
    with pytest.raises(UnsmearError, match="never pooled"):
        unsmear.unfold_apply(tmp_path, model=toy_model)


def test_an_interrupted_training_goes_on_where_it_stopped(tmp_path, monkeypatch):
    path, calls, loss = write(tmp_path / "x.root", toys.smeared_events(3000, 1)), [], Unfolder.loss

    def counted(model, rows):
        calls.extend([1] * model.training)
        if len(calls) == 31 and model.training:
            raise KeyboardInterrupt
        return loss(model, rows)

    monkeypatch.setattr(checkpoints, "SAVE_EVERY", 0)
    monkeypatch.setattr(Unfolder, "loss", counted)
    train = partial(unsmear.unfold_train, path, tmp_path / "model", steps=40, dedicated=True)
    with pytest.raises(KeyboardInterrupt):
        train()
    assert not (tmp_path / "model").exists()
    assert train().steps == 40
    assert len(calls) == 41
    assert {file.name for file in tmp_path.iterdir()} == {"x.root", "model"}


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_file_served_over_http_is_unfolded(tmp_path, toy_model):
    path = write(tmp_path / "x.root", toys.smeared_events(50, seed=1))
    handler = partial(RangeRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/x.root"
        remote = unsmear.unfold_apply(url, model=toy_model, output=tmp_path / "remote").friends[0]
        server.shutdown()
    local = unsmear.unfold_apply(path, model=toy_model).friends[0]
    assert ak.array_equal(*(read(f, "Unfolded")["UnfoldedJet_pt"] for f in (remote, local)))


def test_coffea_opens_a_generated_sample(ttbar):
    script = (
        "import sys, awkward as ak; from coffea.nanoevents import NanoEventsFactory;"
        "events = NanoEventsFactory.from_root({sys.argv[1]: 'Events'}, mode='eager').events();"
        "jets = events.Jet[events.Jet.genJetIdx >= 0];"
        "print(ak.sum(events.GenJet[jets.genJetIdx].delta_r(jets) < 0.6))"
    )
    found = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", script, ttbar], text=True
    )
    assert int(found) == ak.sum(read(ttbar)["Jet_genJetIdx"] >= 0)
