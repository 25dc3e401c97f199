"""Files that a release wrote must open, and give the same numbers, in every later one."""

from pathlib import Path

import awkward as ak
import pytest
from toys import flat

import unsmear

V1, V2, V3 = (Path(__file__).parent / "stored" / f"v{version}" for version in (1, 2, 3))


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


def test_stored_variations_and_a_version_2_model_give_the_same_measurement(tmp_path):
    options = {"background": f"w={V2 / 'w.root'}", "normalise": "w=5+-10%", "output": tmp_path}
    unsmear.unfold_apply(V2 / "data.root", model=V2 / "unfold.safetensors", **options)
    for friends in (V2, tmp_path):
        found = unsmear.histogram(
            V2 / "data.root", "pt", [30, 100, 300], friends=friends, replicas=10
        )
        assert found.values == pytest.approx([16.278147, 22.984369], rel=1e-4)
        assert found.errors == pytest.approx([3.751618, 4.782609], rel=1e-3)


def test_a_version_3_weighter_gives_the_stored_friend(tmp_path):
    unsmear.pileup_apply(V3 / "particles.root", model=V3 / "pileup.safetensors", output=tmp_path)
    then, now = (unsmear.load(V3 / "particles.root", friends=f).wotan for f in (V3, tmp_path))
    assert flat(now.Cand.weight) == pytest.approx(flat(then.Cand.weight), abs=1e-4)
