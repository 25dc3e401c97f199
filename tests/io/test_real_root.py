import json
import subprocess
from pathlib import Path

import awkward as ak
import pytest
from toys import read

import unsmear


def run(root_bin, program, *arguments):
    environment = {"PATH": f"{root_bin}:/usr/bin:/bin", "CONDA_PREFIX": str(root_bin.parent)}
    command = [root_bin / program, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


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
    request = json.dumps([str(parts / "1.root"), friends, list(expected)])
    done = run(root_bin, "python", Path(__file__).with_name("root_reader.py"), request)
    assert "Error" not in done.stderr
    assert {"UnfoldedJet_status", "Cand_weight", "CleanJet_mass", "PFCands_pt"} < expected.keys()
    assert json.loads(done.stdout) == {name: array.tolist() for name, array in expected.items()}


def test_parents_and_friends_stay_aligned_through_hadd(root_bin, parts, tmp_path):
    for tag in ("", ".unfolded", ".puppi"):
        run(
            root_bin, "hadd", tmp_path / f"all{tag}.root", *(parts / f"{i}{tag}.root" for i in "12")
        )
    merged, apart = unsmear.load(tmp_path / "all.root"), unsmear.load(parts / "?.root")
    assert ak.array_equal(merged.unfolded, apart.unfolded)
    assert ak.array_equal(merged.puppi, apart.puppi)
    assert read(tmp_path / "all.root", "Runs")["genEventCount"].tolist() == [30, 30]
