import shutil
import subprocess
import sys
import time

import awkward as ak
import numpy as np
import pytest
import toys
from hypothesis import given, settings
from hypothesis import strategies as st

import unsmear
from unsmear import UnsmearError
from unsmear.io import write
from unsmear.io.atomic import atomic
from unsmear.physics.ragged import Ragged

values = st.floats(1, 1000, width=32)


@given(st.lists(st.lists(values, max_size=3), max_size=12), st.integers(1, 5))
def test_what_is_written_in_any_chunks_reads_back(tmp_path_factory, rows, step):
    path = tmp_path_factory.mktemp("written") / "x.root"
    with write.create(path, "Events", {"kind": "sample"}) as file:
        for start in range(0, max(1, len(rows)), step):
            chunk = rows[start : start + step]
            pt = np.array([x for row in chunk for x in row])
            file.append({"Jet": Ragged.from_counts([len(row) for row in chunk], pt=pt)})
    assert toys.read(path)["Jet_pt"].tolist() == rows


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, fault):
    path = tmp_path / "x.root"
    path.write_text("old")
    with pytest.raises((KeyboardInterrupt, UnsmearError)), atomic(path) as partial:
        partial.write_text("half")
        raise fault
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("x.root", "old")]


@pytest.fixture
def parent(tmp_path, toy_model):
    path = toys.write(tmp_path / "x.root", toys.smeared_events(50, seed=2))
    unsmear.unfold_apply(path, model=toy_model)
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda events: {k: v[:-1] for k, v in events.items()},
        lambda events: {k: v[::-1] for k, v in events.items()},
        lambda events: events | {"Jet_mass": events["Jet_mass"] * 1.001},
        lambda events: toys.smeared_events(50, seed=3),
    ],
    ids=["shorter", "shuffled", "recalibrated", "another file"],
)
def test_a_friend_of_anything_else_is_refused(parent, change):
    toys.write(parent, change(toys.read(parent)))
    with pytest.raises(UnsmearError, match="is no friend of"):
        unsmear.load(parent)


@given(st.lists(st.integers(0, 4), max_size=10), st.integers(1, 6))
@settings(max_examples=8)
def test_a_friend_is_aligned_for_any_events_and_chunks(tmp_path_factory, toy_model, counts, size):
    eta, n = np.linspace(-2, 2, sum(counts)), sum(counts)
    jets = toys.jets("Jet", np.array(counts, int), np.full(n, 70), eta, np.zeros(n), np.full(n, 9))
    path = toys.write(tmp_path_factory.mktemp("aligned") / "x.root", jets)
    friend = toys.read(
        unsmear.unfold_apply(path, model=toy_model, chunk_size=size).friends[0], "Unfolded"
    )
    assert ak.num(friend["UnfoldedJet_eta"]).tolist() == counts
    assert friend["event"].tolist() == list(range(len(counts)))
    assert toys.flat(friend["UnfoldedJet_eta"]) == pytest.approx(eta, abs=0.1)


def test_a_killed_job_leaves_nothing_that_looks_complete(tmp_path):
    command = [sys.executable, "-m", "unsmear", "generate", "minbias", "-n", "100000"]
    with subprocess.Popen([*command, "-o", tmp_path / "x.root", "--workers", "1"]) as job:
        while not any(tmp_path.iterdir()) and job.poll() is None:
            time.sleep(0.05)
        job.kill()
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]


def test_loaded_events_are_vectors_joined_to_their_friends(ttbar, tmp_path):
    unsmear.unfold_apply(ttbar, output=tmp_path)
    chunks = list(unsmear.iterate(ttbar, friends=tmp_path, chunk_size=700))
    assert [len(chunk) for chunk in chunks] == [700, 700, 600]
    events, stored = ak.concatenate(chunks), toys.read(ttbar)
    assert ak.all(ak.isclose(events.Jet.px, stored["Jet_pt"] * np.cos(stored["Jet_phi"])))
    assert ak.all(ak.isclose(events.MET.py, stored["MET_pt"] * np.sin(stored["MET_phi"])))
    assert ak.max(events.unfolded.UnfoldedJet.deltaR(events.Jet)) < 0.6
    only = unsmear.load(ttbar, friends=tmp_path, fields=["genWeight"])
    assert only.fields == ["entry", "genWeight", "unfolded"]
    with pytest.raises(UnsmearError, match="Did you mean 'GenJet'"):
        unsmear.load(ttbar, fields=["GenJets"])


def test_nothing_is_replaced_without_overwrite(parent, toy_model):
    with pytest.raises(UnsmearError, match="--overwrite"):
        unsmear.unfold_apply(parent, model=toy_model)
    with pytest.raises(UnsmearError, match="inputs are never replaced"):
        unsmear.unfold_train(parent, parent, overwrite=True)
    assert unsmear.unfold_apply(parent, model=toy_model, overwrite=True).friends[0].exists()


def test_repeats_and_friends_in_a_glob_are_not_counted(parent, toy_model):
    files = [parent.parent / "*.root", parent, parent.parent / "." / "x.root"]
    assert unsmear.unfold_apply(files, model=toy_model, tag="b").counts["unfolded"] == 50


def test_two_inputs_of_one_name_cannot_share_a_folder(parent, toy_model, tmp_path):
    (tmp_path / "other").mkdir()
    twin = shutil.copy(parent, tmp_path / "other")
    with pytest.raises(UnsmearError, match="both have the friend"):
        unsmear.unfold_apply([parent, twin], model=toy_model, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_interrupted_run_goes_on_but_never_adopts_another_runs_friend(tmp_path, toy_model):
    files = [toys.write(tmp_path / f"{i}.root", toys.smeared_events(20, seed=i)) for i in (1, 2)]
    first, second = unsmear.unfold_apply(files, model=toy_model).friends
    expected, written = toys.read(second, "Unfolded"), first.stat().st_mtime_ns
    second.unlink()
    with pytest.raises(UnsmearError, match="--overwrite"):
        unsmear.unfold_apply(files, model=toy_model, seed=1)
    assert unsmear.unfold_apply(files, model=toy_model).counts["unfolded"] == 20
    assert first.stat().st_mtime_ns == written
    assert ak.array_equal(
        toys.read(second, "Unfolded")["UnfoldedJet_pt"], expected["UnfoldedJet_pt"]
    )
