import json
import subprocess
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from toys import read

import unsmear
from unsmear.io import write
from unsmear.physics.ragged import Ragged


def run(root_bin, program, *arguments):
    environment = {"PATH": f"{root_bin}:/usr/bin:/bin", "CONDA_PREFIX": str(root_bin.parent)}
    command = [root_bin / program, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def read_with_root(root_bin, request):
    done = run(root_bin, "python", Path(__file__).with_name("root_reader.py"), json.dumps(request))
    assert "Error" not in done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def parts(tmp_path_factory, toy_model):
    folder = tmp_path_factory.mktemp("root")
    paths = [
        unsmear.generate("ttbar", 30, folder / f"{seed}.root", pileup=2, seed=seed).path
        for seed in (1, 2)
    ]
    unsmear.unfold_apply(paths, model=toy_model, chunk_size=7)
    unsmear.pileup_apply(paths, method="puppi", chunk_size=7)
    return folder


def test_root_attaches_both_kinds_of_friend_and_reads_what_uproot_reads(root_bin, parts):
    friends = {"Unfolded": str(parts / "1.unfolded.root"), "Pileup": str(parts / "1.puppi.root")}
    expected = read(parts / "1.root")
    for tree, path in friends.items():
        expected |= {k: v for k, v in read(path, tree).items() if "_" in k}
    del expected["event"]  # too large for a float
    found = read_with_root(root_bin, [str(parts / "1.root"), "Events", friends, list(expected)])
    assert {"UnfoldedJet_status", "Cand_weight", "CleanJet_mass", "PFCands_pt"} < expected.keys()
    assert found == {name: array.tolist() for name, array in expected.items()}


def test_parents_and_friends_stay_aligned_through_hadd(root_bin, parts, tmp_path):
    for tag in ("", ".unfolded", ".puppi"):
        run(
            root_bin, "hadd", tmp_path / f"all{tag}.root", *(parts / f"{i}{tag}.root" for i in "12")
        )
    merged, apart = unsmear.load(tmp_path / "all.root"), unsmear.load(parts / "?.root")
    assert ak.array_equal(merged.unfolded, apart.unfolded)
    assert ak.array_equal(merged.puppi, apart.puppi)
    assert read(tmp_path / "all.root", "Runs")["genEventCount"].tolist() == [30, 30]


def test_a_subfolder_cycles_and_tiny_chunks(root_bin, toy_model, tmp_path):
    """ROOT keeps an old cycle of the tree, and the friend is made of 100 chunks."""
    script = f"""
import ROOT
file = ROOT.TFile("{tmp_path}/x.root", "recreate")
file.mkdir("sub").cd()
tree, vectors = ROOT.TTree("Events", ""), {{}}
for name in ("pt", "eta", "phi", "mass"):
    vectors[name] = ROOT.std.vector("double")()
    tree.Branch(f"Jet_{{name}}", vectors[name])
for i in range(100):
    for name, value in (("pt", 50 + i), ("eta", i / 100), ("phi", 1), ("mass", 8)):
        vectors[name].assign(i % 3, value)
    tree.Fill()
    if i in (9, 99):
        tree.Write()
file.Close()
"""
    run(root_bin, "python", "-c", script)
    friend = unsmear.unfold_apply(tmp_path / "x.root", model=toy_model, chunk_size=1).friends[0]
    request = [
        str(tmp_path / "x.root"),
        "sub/Events",
        {"Unfolded": str(friend)},
        ["UnfoldedJet_pt"],
    ]
    pt = read_with_root(root_bin, request)["UnfoldedJet_pt"]
    assert [len(row) for row in pt] == [i % 3 for i in range(100)]
    assert pt == read(friend, "Unfolded")["UnfoldedJet_pt"].tolist()


def test_one_chunk_of_500_megabytes(root_bin, tmp_path):
    values = np.tile(np.arange(1000, dtype=np.float32), 125_000)
    with write.create(tmp_path / "x.root", "Events", {"kind": "sample"}) as file:
        file.append({"Cand": Ragged.from_counts(np.full(12_500, 10_000), weight=values)})
    with uproot.open(tmp_path / "x.root") as file:
        assert np.array_equal(file["Events/Cand_weight"].array(entry_start=-1)[0], values[-10_000:])
    script = f"""
import ROOT
events = ROOT.RDataFrame("Events", "{tmp_path}/x.root")
print(events.Define("x", "double(Sum(Cand_weight))").Sum("x").GetValue())
"""
    assert float(run(root_bin, "python", "-c", script).stdout) == 125_000 * 999 * 500
