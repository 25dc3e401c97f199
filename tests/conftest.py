"""Samples and models that many tests share. Tests write their own outputs under `tmp_path`."""

import os
from pathlib import Path

import pytest
import toys
from filelock import FileLock
from hypothesis import settings

import unsmear

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def _from_environment(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to {what}")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def outside():
    return _from_environment("UNSMEAR_TEST_DATA", "the folder of CMS, ATLAS and Delphes files")


@pytest.fixture(scope="session")
def root_bin():
    return _from_environment("UNSMEAR_TEST_ROOT", "an environment that has ROOT") / "bin"


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """`store(name, make)` is a file that `make(path)` writes once for all workers of a run."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def once(name, make):
        with FileLock(folder / f"{name}.lock"):
            if not (folder / name).exists():
                make(folder / name)
        return folder / name

    return once


@pytest.fixture(scope="session")
def ttbar(store):
    return store("ttbar.root", lambda path: unsmear.generate("ttbar", 2000, path, seed=1))


def _scalar(events, pileup, seed):
    options = {"detector": "ideal-particles", "pool_size": 600, "seed": seed}
    return lambda path: unsmear.generate("scalar", events, path, pileup=pileup, **options)


@pytest.fixture(scope="session")
def noisy(store):
    return store("noisy.root", _scalar(40, 140, seed=2))


@pytest.fixture(scope="session")
def clean(store):
    return store("clean.root", _scalar(400, 0, seed=3))


@pytest.fixture(scope="session")
def crowded(store):
    """Test events at mu = 140, with a pileup pool of their own."""
    return store("crowded.root", _scalar(150, 140, seed=4))


@pytest.fixture(scope="session")
def weighter(store, noisy, clean):
    return store(
        "pileup",
        lambda path: unsmear.pileup_train(noisy=noisy, clean=clean, output=path, steps=300),
    )


@pytest.fixture(scope="session")
def toy_model(store):
    training = store("toy.root", lambda path: toys.write(path, toys.smeared_events(60_000, seed=1)))
    return store("toy", lambda path: unsmear.unfold_train(training, path, steps=700))
