import json
import shutil

import pytest
import toys
from scipy.stats import wasserstein_distance

import unsmear
from unsmear import UnsmearError

SPECTRA = ["pt", "eta", "phi", "mass", "recoil"]
OF_UNFOLDING = [
    f"unfolded_{name}_{view}"
    for name in ("pt", "mass")
    for view in ("uncertainties", "correlations", "migrations")
]


def plots(folder, suffix):
    return {path.stem for path in folder.glob(f"*.{suffix}") if path.stat().st_size > 5000}


def test_the_report_has_every_plot_and_the_right_numbers(tmp_path, ttbar):
    path = shutil.copy(ttbar, tmp_path / "<script>$a^$.root")
    friend = unsmear.unfold_apply(path).friends[0]
    done = unsmear.report(path, tmp_path / "out")
    page = done.page
    expected = {*SPECTRA, *OF_UNFOLDING, "pt_response", "mass_response"}
    assert plots(page.parent, "png") == plots(page.parent, "pdf") == expected
    assert all(f'src="{name}.png"' in page.read_text() for name in expected)
    assert "<script>" not in page.read_text()
    assert "&lt;script&gt;$a^$.root" in page.read_text()

    events = toys.read(path) | toys.read(friend, "Unfolded")
    (truth, _), (pt, weight) = (
        (toys.flat(events[f"{name}_pt"][inside]), inside)
        for name in ("GenJet", "UnfoldedJet")
        for inside in [(events[f"{name}_pt"] > 30) & (abs(events[f"{name}_eta"]) < 2.5)]
    )
    distance = wasserstein_distance(pt, truth, toys.flat(events["UnfoldedJet_weight"][weight]))
    levels = json.loads((page.parent / "metrics.json").read_text())["samples"][0]["levels"]
    assert levels["unfolded"]["all"]["pt"]["wasserstein"] == pytest.approx(distance, rel=0.02)
    assert levels["unfolded"]["all"]["pt"].keys() == {
        "wasserstein",
        "chi2_per_dof",
        "ratio_deviation",
    }
    assert -0.37 < levels["detector"]["response"]["pt"]["bias"] < -0.33
    verdicts = done.samples[0]["validation"]["unfolded"]["these files"]
    assert [v["result"] for v in verdicts[:4]] == ["passed"] * 4
    measured = done.samples[0]["measurements"]["unfolded"]
    assert list(measured["mass"]["errors"]) == ["statistics of the data", "dependence on the prior"]
    assert (measured["mass"]["corrected"], measured["recoil"]["corrected"]) == (True, False)
    assert "Not evaluated: statistics of the simulation" in page.read_text()
    with pytest.raises(UnsmearError, match="--overwrite"):
        unsmear.report(path, tmp_path / "out")


@pytest.mark.parametrize("n_events", [0, 300])
def test_without_truth_it_shows_the_spectra(tmp_path, toy_model, n_events):
    events = {k: v for k, v in toys.smeared_events(n_events, seed=3).items() if k.startswith("Jet")}
    path = toys.write(tmp_path / "x.root", events)
    unsmear.unfold_apply(path, model=toy_model)
    done = unsmear.report(path, tmp_path / "out", replicas=10)
    assert plots(done.page.parent, "png") == {*SPECTRA, *OF_UNFOLDING}
    expected = (toys.flat(events["Jet_pt"]) > 30).sum()
    assert done.samples[0]["levels"]["detector"] == {"fiducial_jets": expected}


def test_friends_that_do_not_belong_together_are_refused(tmp_path, toy_model):
    a, b = (toys.write(tmp_path / f"{i}.root", toys.smeared_events(30, seed=i)) for i in (1, 2))
    unsmear.unfold_apply(a, model=toy_model)
    with pytest.raises(UnsmearError, match="has no 'unfolded' friend"):
        unsmear.report([a, b], tmp_path / "out")
    unsmear.unfold_apply(b, model=toy_model)
    with pytest.raises(UnsmearError, match="mix contexts"):
        unsmear.report([a, b], tmp_path / "out")
    other = unsmear.workflows.running.models.SHIPPED / "unfold-atlas-jets.safetensors"
    unsmear.unfold_apply(b, model=other, overwrite=True)
    with pytest.raises(UnsmearError, match="mix models"):
        unsmear.report([a, b], tmp_path / "out")
    assert not (tmp_path / "out").exists()
