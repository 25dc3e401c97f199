import re
import tomllib
from pathlib import Path

import pytest

import unsmear
from unsmear.io.layout import load_layout

TOP = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (TOP / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # hepdata-validator leaves files open
def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")), {})
    printed = capsys.readouterr().out
    assert "truth jets are estimated" in printed
    assert "Uncertainties included" in printed
    assert (tmp_path / "width.png").stat().st_size > 10_000


def test_the_notebooks_use_only_the_public_api():
    used = {
        name
        for path in TOP.glob("analyses/*.py")
        for name in re.findall(r"unsmear\.(\w+)", path.read_text())
    }
    assert {"histogram", "plot"} < used <= set(unsmear.__all__)


def test_the_layout_examples_are_valid():
    layouts = [load_layout(tomllib.loads(text)) for text in blocks("layouts.md", "toml")]
    assert [layout.tree for layout in layouts] == ["nominal", "Events"]


@pytest.mark.parametrize(
    "page", [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
