"""Samples and models that many tests share. Tests write their own outputs under `tmp_path`."""

import os
from pathlib import Path

import pytest
import toys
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
    return tmp_path_factory.mktemp("samples")


@pytest.fixture(scope="session")
def ttbar(store):
    return unsmear.generate("ttbar", 2000, store / "ttbar.root", seed=1).path


def _scalar(path, events, pileup, seed):
    options = {"detector": "ideal-particles", "pool_size": 600, "seed": seed}
    return unsmear.generate("scalar", events, path, pileup=pileup, **options).path


@pytest.fixture(scope="session")
def noisy(store):
    return _scalar(store / "noisy.root", 40, 140, seed=2)


@pytest.fixture(scope="session")
def clean(store):
    return _scalar(store / "clean.root", 400, 0, seed=3)


@pytest.fixture(scope="session")
def crowded(store):
    """Test events at mu = 140, with a pileup pool of their own."""
    return _scalar(store / "crowded.root", 150, 140, seed=4)


@pytest.fixture(scope="session")
def weighter(store, noisy, clean):
    return unsmear.pileup_train(noisy=noisy, clean=clean, output=store / "pileup", steps=300).path


@pytest.fixture(scope="session")
def toy_model(store):
    training = toys.write(store / "toy.root", toys.smeared_events(60_000, seed=1))
    return unsmear.unfold_train(training, store / "toy", steps=700).path
