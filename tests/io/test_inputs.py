import awkward as ak
import numpy as np
import pytest
import toys
import uproot

import unsmear
from unsmear import UnsmearError
from unsmear.io import write

LAYOUT = """tree = "ntuple"
unit = "MeV"
[Jet]
pt = "jet_pt"
eta = "jet_eta"
phi = "jet_phi"
mass = "jet_mass"
"""


@pytest.mark.parametrize(
    ("name", "n_jets"),
    [
        ("cms/nano_tt_v12.root", 1504),
        ("cms/nano_dy.root", 188),
        ("cms/nano_dy_rntuple.root", 188),
        ("cms/nano_dimuon.root", 264),
        ("cms/nano_dy_empty.root", 0),
        ("atlas/PHYSLITE_example.root", 881),
    ],
)
def test_experiments_files_are_unfolded_in_gev(outside, toy_model, tmp_path, name, n_jets):
    done = unsmear.unfold_apply(outside / name, model=toy_model, output=tmp_path)
    assert done.counts["jets"] == n_jets
    events = unsmear.load(outside / name, friends=tmp_path)
    assert ak.all(ak.num(events.unfolded.UnfoldedJet) == ak.num(events.Jet))
    pt = toys.flat(events.unfolded.UnfoldedJet.pt)
    assert n_jets == 0 or 15 < np.median(pt[pt > 0]) < 80


def test_delphes_files_read_as_uproot_reads_them(outside):
    path = outside / "delphes/cms_ttbar_all_branches.root"
    with uproot.open(path) as file:
        pt, met = (file["Delphes"][name].array() for name in ("Jet.PT", "MissingET.MET"))
    events = unsmear.load(path)
    assert events.Jet.pt.tolist() == pt.tolist()
    assert events.MET.pt.tolist() == met[:, 0].tolist()
    with pytest.raises(UnsmearError, match="holds no tree"):
        unsmear.load(outside / "delphes/unfinished_job.root")


@pytest.fixture
def events():
    return {k: v for k, v in toys.smeared_events(30, seed=1).items() if k.startswith("Jet")}


def in_mev(events):
    return {k: v * 1000 if k.endswith(("pt", "mass")) else v for k, v in events.items()}


def test_a_layout_maps_branches_and_units(tmp_path, events):
    branches = {name.lower(): values[:, 0] for name, values in in_mev(events).items()}
    path, layout = toys.write(tmp_path / "x.root", branches, "sub/ntuple"), tmp_path / "l.toml"
    layout.write_bytes(LAYOUT.replace("\n", "\r\n").encode("utf-8-sig"))
    loaded = unsmear.load(path, layout=layout)
    assert toys.flat(loaded.Jet.mass) == pytest.approx(toys.flat(events["Jet_mass"]), rel=1e-6)
    layout.write_text(LAYOUT.replace("jet_mass", "jet_mas"))
    with pytest.raises(UnsmearError, match="Did you mean 'jet_mass'"):
        unsmear.load(path, layout=layout)


def test_mev_read_as_gev_is_refused(tmp_path, events, toy_model):
    with pytest.raises(UnsmearError, match="units are likely MeV"):
        unsmear.unfold_apply(toys.write(tmp_path / "x.root", in_mev(events)), model=toy_model)


def test_lists_trees_and_awkward_names(tmp_path, events):
    for name in ("a b é.root", "c[1]:2.root"):
        toys.write(tmp_path / "plain.root", events).rename(tmp_path / name)
    listing = tmp_path / "files.txt"
    text = '# mine\r\n\r\n "a b é.root"  # first\r\nc[1]:2.root:Events\r\n'
    listing.write_bytes(text.encode("utf-8-sig"))
    assert unsmear.load(listing).Jet.pt.tolist() == 2 * events["Jet_pt"].tolist()
    with pytest.raises(UnsmearError, match="Did you mean 'Events'"):
        unsmear.load(f"{tmp_path}/a b é.root:Event")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path, _: path.write_bytes(path.read_bytes()[:-900]), "truncated"),
        (lambda path, _: path.write_text("pt,eta\n1,2\n"), "no ROOT file"),
        (lambda path, _: path.write_text(""), "no ROOT file"),
        (lambda path, _: path.unlink(), "no such file"),
        (lambda path, _: uproot.recreate(path).close(), "holds no tree"),
        (
            lambda path, e: toys.write(path, {"Jet_pt": e["Jet_pt"]}),
            "no Jet_eta, Jet_phi, Jet_mass",
        ),
        (
            lambda path, _: toys.write(path, toys.jets("Jet", [1001], *np.ones((4, 1001)))),
            "limit is 1,000",
        ),
    ],
)
def test_a_bad_file_gives_one_message_and_no_output(tmp_path, events, toy_model, damage, message):
    path = toys.write(tmp_path / "x.root", events)
    damage(path, events)
    with pytest.raises(UnsmearError, match=message) as error:
        unsmear.unfold_apply(path, model=toy_model)
    assert "x.root" in str(error.value)
    assert set(tmp_path.iterdir()) <= {path}


def test_a_newer_format_is_refused(tmp_path):
    with write.create(tmp_path / "x.root", "Events", {"format_version": 2}) as file:
        file.append({"event": np.arange(3)})
    with pytest.raises(UnsmearError, match="newer format"):
        unsmear.load(tmp_path / "x.root")
