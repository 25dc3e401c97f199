"""Files that a release wrote must open, and give the same numbers, in every later one."""

from pathlib import Path

import awkward as ak
import pytest
from toys import flat

import unsmear

V1 = Path(__file__).parent / "stored" / "v1"


def test_version_1_samples_join_their_friends():
    jets, particles = unsmear.load(V1 / "jets.root"), unsmear.load(V1 / "particles.root")
    assert jets.unfolded.UnfoldedJet.pt[0, :2].tolist() == pytest.approx([58.465244, 46.57349])
    assert ak.num(particles.puppi.Cand).tolist() == [620, 1034]


def test_a_version_1_unfolder_and_context_give_the_stored_friend(tmp_path):
    stored = {"model": V1 / "unfold.safetensors", "context": V1 / "jets.context"}
    unsmear.unfold_apply(V1 / "jets.root", output=tmp_path, **stored)
    then, now = (unsmear.load(V1 / "jets.root", friends=f).unfolded for f in (V1, tmp_path))
    assert flat(now.UnfoldedJet) == pytest.approx(flat(then.UnfoldedJet), rel=1e-3, abs=1e-4)


def test_a_version_1_weighter_gives_the_same_jets(tmp_path):
    unsmear.pileup_apply(V1 / "particles.root", model=V1 / "pileup.safetensors", output=tmp_path)
    jets = unsmear.load(V1 / "particles.root", friends=tmp_path).wotan.CleanJet
    assert jets.pt[:, 0].tolist() == pytest.approx([459.2655, 354.4436], rel=1e-5)
