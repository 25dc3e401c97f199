"""A real Dask scheduler with two worker processes, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import toys
from distributed import Client
from toys import flat, read, write

import unsmear
from unsmear import UnsmearError
from unsmear.io.write import Writer

DASK = Path(sys.executable).with_name("dask")


@pytest.fixture
def cluster(tmp_path_factory):
    """The address and the workers, which run in a folder of their own."""
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(*arguments):
            command = [DASK, *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "address.json"]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(
            scheduler_file=folder / "address.json", set_as_default=False, timeout=60
        ) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads((folder / "address.json").read_text())["address"], workers


def assert_same(a, b, tree):
    a, b = read(a, tree), read(b, tree)
    assert a.keys() == b.keys()
    for name in a:
        assert flat(a[name]) == pytest.approx(flat(b[name]), rel=1e-4, abs=1e-4), name


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(
    cluster, tmp_path, toy_model, monkeypatch
):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    files = [write(f"{i}.root", toys.smeared_events(2000, seed=i)) for i in range(3)]
    shared = {"model": toy_model, "systematic": "jes=scale:0.02"}
    serial = unsmear.unfold_apply(files[::-1], output="serial", workers=1, **shared).friends[::-1]

    append, written = Writer.append, []

    def kill_midway(self, events):
        written.append(1)
        if len(written) == 10:
            workers[0].kill()
        append(self, events)

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "append", kill_midway)
        spread = unsmear.unfold_apply(files, scheduler=address, chunk_size=100, **shared).friends
    assert (len(written), workers[0].wait()) == (60, -9)
    for a, b in zip(serial, spread, strict=True):
        assert_same(a, b, "Unfolded")

    with Client(address, set_as_default=False) as client:
        here, there = (
            unsmear.histogram(files, lambda jets: jets.mass, [0, 10, 20, 50], replicas=10, **where)
            for where in ({"workers": 1}, {"scheduler": client, "chunk_size": 700})
        )
        assert there.covariance == pytest.approx(here.covariance, rel=0.01, abs=1)

        options = {"pileup": 5, "pool_size": 50, "seed": 1, "detector": "ideal-particles"}
        for name, where in (("a", {"workers": 1}), ("b", {"scheduler": client})):
            unsmear.generate("scalar", 60, f"{name}.root", **options, **where)
            unsmear.pileup_apply(f"{name}.root", chunk_size=20, **where)
            small = {"ensemble": 2, "steps": 2, "dedicated": True}
            unsmear.unfold_train(files[0], name, **small, **where)
        assert_same("a.root", "b.root", "Events")
        assert_same("a.wotan.root", "b.wotan.root", "Pileup")
        a, b = (unsmear.UnfoldingModel.load(name)._stored.tensors for name in "ab")
        name = "ensemble1/network.gaussian.0.weight"
        assert a[name].numpy() == pytest.approx(b[name].numpy(), abs=1e-4)


def test_local_processes_give_the_serial_weights(noisy, tmp_path):
    a, b = (
        unsmear.pileup_apply(
            noisy, method="puppi", output=tmp_path / str(n), workers=n, chunk_size=size
        )
        for n, size in ((1, None), (2, 1))
    )
    assert_same(a.friends[0], b.friends[0], "Pileup")


def test_files_that_repeat_event_numbers_draw_independently(tmp_path, toy_model):
    files = [write(tmp_path / f"{i}.root", toys.smeared_events(3000, seed=i)) for i in (1, 2)]
    unsmear.unfold_apply(files, model=toy_model, variations=True, replicas=10)
    a, b = (unsmear.load(path) for path in files)
    for values in (
        lambda events: flat(events.unfolded.UnfoldedJet.eta - events.Jet.eta),
        lambda events: ak.to_numpy(events.unfolded.UnfoldedEvent_replica0_weight),
    ):
        assert abs(np.corrcoef(values(a), values(b))[0, 1]) < 0.06


def test_a_bad_address_is_named(tmp_path, ttbar):
    with pytest.raises(UnsmearError, match="No Dask scheduler"):
        unsmear.unfold_apply(ttbar, output=tmp_path, scheduler="nonsense://127.0.0.1:1")


@pytest.mark.parametrize(
    ("system", "line"), [("slurm", "#SBATCH -p short"), ("htcondor", '+JobFlavour = "short"')]
)
def test_the_batch_example_writes_a_job_script(tmp_path, system, line):
    script = Path(__file__).parents[2] / "generation/cluster.py"
    command = [sys.executable, script, system, tmp_path, "--queue", "short", "--dry-run"]
    on_loopback = os.environ | {"DASK_JOBQUEUE__SLURM__INTERFACE": "lo"}
    on_loopback["DASK_JOBQUEUE__HTCONDOR__INTERFACE"] = "lo"
    printed = subprocess.check_output(command, text=True, env=on_loopback)
    assert line in printed
    assert "--nthreads 1" in printed
