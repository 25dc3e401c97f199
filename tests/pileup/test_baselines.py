import awkward as ak
import numpy as np
import pytest
import toys
import uproot
from hypothesis import given
from hypothesis import strategies as st

import unsmear
from unsmear.physics.clustering import cluster
from unsmear.physics.kinematics import collider
from unsmear.physics.ragged import Ragged
from unsmear.pileup import grid
from unsmear.pileup.softkiller import SoftKiller


@given(st.integers(0, 1000), st.floats(0.1, 2))
def test_the_grid_finds_what_brute_force_finds(seed, radius):
    rng = np.random.default_rng(seed)
    eta, phi = np.float32(rng.uniform(-7, 7, 400)), np.float32(rng.uniform(-np.pi, np.pi, 400))
    cells = grid.build(np.arange(400), eta, phi, radius)
    index, squared = np.empty(401, np.int64), np.empty(401)
    for i in range(40):
        distance = np.hypot(eta - eta[i], np.angle(np.exp(1j * (phi - phi[i]))))
        n = grid.near(cells, eta[i], phi[i], index, squared)
        assert sorted(index[:n]) == np.flatnonzero(distance < radius).tolist()


def test_softkiller_reproduces_the_fastjet_contrib_example(outside):
    rows = np.loadtxt(outside / "fastjet/Pythia-Zp2jets-lhc-pileup-1ev.dat", usecols=range(4))
    rows = rows[np.abs(np.arctanh(rows[:, 2] / rows[:, 3])) < 5]
    particles = Ragged.from_counts([len(rows)], **collider(*rows.T))
    (threshold,) = SoftKiller(cell=0.4, max_rapidity=5).thresholds(particles)
    assert threshold == pytest.approx(0.7557, abs=1e-4)
    jets = cluster(particles.where(particles.pt > threshold), 0.4, 100)
    assert jets.pt == pytest.approx([217.9, 144], abs=0.05)
    assert jets.mass == pytest.approx([12.9, 16.54], abs=0.005)


def test_puppi_agrees_with_the_weights_of_cms(outside, tmp_path):
    with uproot.open(outside / "cms/pfnano.root") as file:
        names = [f"PFCands_{f}" for f in ("pt", "eta", "phi", "mass", "charge", "puppiWeight")]
        events = {name: file["Events"][name].array() for name in names}
        events["PV_npvs"] = file["Events/PV_npvsGood"].array()  # the count that CMS's PUPPI uses
    neutral, theirs = events["PFCands_charge"] == 0, events["PFCands_puppiWeight"]
    events["PFCands_vertex"] = ak.where(neutral, -1, ak.where(theirs == 1, 0, 1))
    friend = unsmear.pileup_apply(toys.write(tmp_path / "x.root", events), method="puppi").friends[
        0
    ]
    central = neutral & (abs(events["PFCands_eta"]) < 2.5)
    ours = toys.read(friend, "Pileup")["Cand_weight"]
    assert np.corrcoef(toys.flat(ours[central]), toys.flat(theirs[central]))[0, 1] > 0.98
