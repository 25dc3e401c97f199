import gzip
import json

import awkward as ak
import numpy as np
import pytest
import pythia8mc
import uproot
from toys import flat, read

import unsmear
from unsmear import UnsmearError

FAST = ["PartonLevel:MPI = off"]


def same(a, b):
    return a.keys() == b.keys() and all(ak.array_equal(a[name], b[name]) for name in a)


def test_a_seed_gives_the_same_events_with_any_number_of_workers(tmp_path):
    options = {"pileup": 3, "set": FAST, "seed": 5, "pool_size": 100}
    one, two = (
        unsmear.generate("dijet", 160, tmp_path / f"{n}.root", workers=n, **options) for n in (1, 2)
    )
    assert same(read(one.path), read(two.path))
    # Pythia hides a rare subprocess's trials until it has accepted one, in each worker anew.
    assert one.cross_section == pytest.approx(two.cross_section, rel=0.02)


def test_samples_without_a_seed_are_independent(tmp_path):
    a, b = (read(unsmear.generate("zjets", 5, tmp_path / n, set=FAST).path) for n in "ab")
    assert not set(a["event"].tolist()) & set(b["event"].tolist())
    assert not set(flat(a["GenJet_pt"])) & set(flat(b["GenJet_pt"]))


def test_cross_section_agrees_with_bare_pythia(ttbar):
    pythia = pythia8mc.Pythia("", False)
    for line in ("Top:gg2ttbar", "Top:qqbar2ttbar", "Print:quiet"):
        pythia.readString(f"{line} = on")
    for line in ("Beams:eCM = 13000", "PartonLevel:all = off", "HadronLevel:all = off"):
        pythia.readString(line)
    pythia.init()
    pythia.nextBatch(10_000)
    runs = read(ttbar, "Runs")
    assert runs["crossSection"][0] == pytest.approx(1e9 * pythia.infoPython().sigmaGen(), rel=0.04)
    assert runs["genEventSumw"][0] == runs["genEventCount"][0] == 2000


def test_biased_events_carry_weights_and_the_radius_can_be_set(tmp_path):
    bias = [*FAST, "PhaseSpace:bias2Selection = on"]
    narrow, wide = (
        unsmear.generate("dijet", 50, tmp_path / f"{r}.root", set=bias, seed=1, radius=r).path
        for r in (0.4, 1.0)
    )
    weights = flat(read(narrow)["genWeight"])
    assert weights.max() > 100 * weights.min()
    assert read(narrow, "Runs")["genEventSumw"][0] == pytest.approx(weights.sum(dtype=float))
    assert ak.mean(read(wide)["GenJet_mass"]) > 1.5 * ak.mean(read(narrow)["GenJet_mass"])


@pytest.mark.parametrize(
    ("process", "leading_pt", "truth_met"),
    [
        ("wjets", (50, 110), (20, 90)),
        ("leptoquark", (180, 380), (0, 1)),
        ("graviton", (100, 250), (100, 280)),
        ("minbias", (0, 1), (0, 1)),
    ],
)
def test_processes_look_like_themselves(tmp_path, process, leading_pt, truth_met):
    events = read(unsmear.generate(process, 50, tmp_path / "x.root", seed=1, set=FAST).path)
    leading = ak.fill_none(ak.firsts(events["GenJet_pt"]), 0)
    assert leading_pt[0] <= np.median(flat(leading)) <= leading_pt[1]
    assert truth_met[0] <= np.median(flat(events["GenMET_pt"])) <= truth_met[1]


def test_prompt_leptons_are_no_truth_jets(tmp_path):
    card = tmp_path / "drell-yan.cmnd"
    card.write_text(
        "WeakSingleBoson:ffbar2gmZ = on\n23:mMin = 80\n23:onMode = off\n23:onIfAny = 11"
    )
    quiet = [*FAST, "PartonLevel:ISR = off"]
    events = read(unsmear.generate(card, 50, tmp_path / "x.root", seed=1, set=quiet).path)
    assert len(flat(events["GenJet_pt"])) < 10  # a few wide photons, against 100 electrons


def test_a_card_saved_on_windows_reads_as_the_clean_one(tmp_path):
    card = tmp_path / "my card é.cmnd"
    text = (
        "HardQCD:all = on ! everything\r\n\r\n/*\r\nTop:all = on\r\n*/\r\n# a comment\r\n"
        "  PhaseSpace:pTHatMin\t80.\r\nMain:numberOfEvents = 7\r\n"
    )
    card.write_bytes(text.encode("utf-8-sig"))
    a, b = (
        unsmear.generate(p, 10, tmp_path / f"{i}.root", seed=1, set=FAST).path
        for i, p in enumerate([card, "dijet"])
    )
    assert same(read(a), read(b))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"process": "tbar"}, "Did you mean 'ttbar'"),
        ({"set": ["PhaseSpace:pTHatMn = 5"]}, "Did you mean 'PhaseSpace:pTHatMin'"),
        ({"set": ["HardQCD:all = onn"]}, "on or off"),
        ({"set": ["PhaseSpace:pTHatMin = 1,5"]}, "a number"),
        ({"set": ["PhaseSpace:pTHatMin = 50 GeV"]}, "a number"),
        ({"set": ["Tune:pp = 1.5"]}, "a whole number"),
        ({"set": ["Tune:pp = 999"]}, "out of range"),
        ({"set": ["6:m0 = abc"]}, "a number"),
        ({"set": ["6:m00 = 170"]}, "not found"),
        ({"set": ["24:onIfAny = 11,13"]}, "spaces between"),
        ({"set": ["24:onMode = offf"]}, "on, off, 2 or 3"),
        ({"set": ["HardQCD:all"]}, "Key = value"),
        ({"set": ["Random:seed = 4"]}, "--seed"),
        ({"set": ["Beams:eCM = 100"]}, "cannot start"),
        ({"seed": 0}, "--seed"),
        ({"seed": 900_000_001}, "--seed"),
        ({"events": 0}, "-n"),
        ({"pileup": "50:20"}, "LOW:HIGH"),
        ({"pileup": "nan"}, "LOW:HIGH"),
        ({"pileup": 5, "detector": "atlas-jets"}, "cannot see pileup"),
        ({"detector": "atlas-jet"}, "Did you mean 'atlas-jets'"),
    ],
)
def test_bad_requests_are_named_and_leave_nothing(tmp_path, options, message):
    with pytest.raises(UnsmearError, match=message):
        unsmear.generate(**{"process": "ttbar", "events": 2, "output": tmp_path / "x", **options})
    assert not list(tmp_path.iterdir())


def lhe_text(n_events):
    """Gluon fusion to a back-to-back quark pair. Event i has weight i + 1, or minus that."""
    text = '<LesHouchesEvents version="1.0">\n<init>\n2212 2212 6500 6500 0 0 0 0 -4 1\n'
    text += "1.0 0.1 500 1\n</init>\n"
    for i in range(n_events):
        text += f"<event>\n4 1 {(i + 1) * (-1 if i % 4 == 0 else 1)} 200 0.0078 0.1\n"
        text += "21 -1 0 0 501 502 0 0 200 200 0 0 9\n21 -1 0 0 502 503 0 0 -200 200 0 0 9\n"
        text += "2 1 1 2 501 0 200 0 0 200 0 0 9\n-2 1 1 2 0 503 -200 0 0 200 0 0 9\n</event>\n"
    return text + "</LesHouchesEvents>\n"


@pytest.mark.parametrize(("name", "workers"), [("my events.lhe", 1), ("events.lhe.gz", 2)])
def test_each_lhe_event_is_used_once_with_its_weight(tmp_path, name, workers):
    path, content = tmp_path / name, lhe_text(230).encode()
    path.write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    made = unsmear.generate(path, 220, tmp_path / "x.root", set=FAST, workers=workers, seed=1)
    events = read(made.path)
    expected = [(i + 1) * (-1 if i % 4 == 0 else 1) for i in range(220)]
    assert events["genWeight"].tolist() == pytest.approx(expected)
    assert made.cross_section == pytest.approx(np.mean(expected))
    assert 170 < np.median(flat(events["GenJet_pt"][:, 0])) < 220


def test_lhe_mistakes(tmp_path):
    path = tmp_path / "events.lhe"
    path.write_text(lhe_text(5))
    with pytest.raises(UnsmearError, match="holds 5 whole events"):
        unsmear.generate(path, 6, tmp_path / "x.root")
    with pytest.raises(UnsmearError, match="would replace the events"):
        unsmear.generate(path, 5, tmp_path / "x.root", set=["HardQCD:all = on"])


def test_the_file_describes_itself(ttbar):
    with uproot.open(ttbar) as file:
        assert set(file.classnames().values()) == {"TTree"}
        assert file["Events/Jet_pt"].title == "detector jets: transverse momentum in GeV"
        assert file["Events/Jet_pt"].typename == "float[]"
        row = json.loads(file["Provenance/json"].array()[0])
    assert (row["format_version"], row["seed"], row["detector"]["name"]) == (1, 1, "atlas-jets")
