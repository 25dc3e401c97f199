import re
import runpy
import tomllib
from pathlib import Path

import pytest

import unsmear
from unsmear.io.layout import load_layout

TOP = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (TOP / "docs" / page).read_text(), re.DOTALL)


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")), {})
    assert "truth jets are estimated" in capsys.readouterr().out


def test_the_layout_examples_are_valid():
    layouts = [load_layout(tomllib.loads(text)) for text in blocks("layouts.md", "toml")]
    assert [layout.tree for layout in layouts] == ["nominal", "Events"]


@pytest.mark.parametrize(
    "page", [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_dijet_mass_analysis(tmp_path, ttbar):
    (tmp_path / "x.root").symlink_to(ttbar)
    unsmear.unfold_apply(tmp_path / "x.root")
    script = runpy.run_path(str(TOP / "analyses/dijet_mass.py"))
    masses = script["fill"](tmp_path / "x.root")
    means = {
        k: masses[k, :].values() @ masses.axes[1].centers / masses[k, :].values().sum()
        for k in masses.axes[0]
    }
    assert means["Unfolded"] == pytest.approx(means["Truth"], rel=0.02)
    assert means["Detector"] < 0.8 * means["Truth"]
    script["main"](tmp_path / "x.root", tmp_path / "mass.png")
    assert (tmp_path / "mass.png").stat().st_size > 10_000
