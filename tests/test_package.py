import ast
import subprocess
import sys
from pathlib import Path

import pytest

import unsmear

SOURCE = Path(unsmear.__file__).parent
ARRAYS_ONLY = {"numpy", "scipy", "numba", "torch", "safetensors", "unsmear"}
BASE = {"errors", "cards", "physics"}
MAY_IMPORT = {
    "physics": set(),
    "learn": BASE,
    "io": BASE,
    "simulate": BASE,
    "results": BASE,
    "plot": BASE | {"results"},
    "unfold": BASE | {"learn"},
    "pileup": BASE | {"learn"},
}


def imports(package):
    for path in (SOURCE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    used = {name[1] for name in imports(package) if name[0] == "unsmear" and len(name) > 1}
    assert used <= MAY_IMPORT[package] | {package}


@pytest.mark.parametrize("package", ["learn", "unfold", "pileup"])
def test_algorithms_need_only_array_libraries(package):
    assert {name[0] for name in imports(package)} - sys.stdlib_module_names <= ARRAYS_ONLY


def test_only_io_uses_uproot():
    users = {p for p in [*MAY_IMPORT, "workflows", "cli"] if ["uproot"] in imports(p)}
    assert users == {"io"}


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from unsmear.cli.main import main; main(['--help']);"
        "print({'torch', 'numpy', 'uproot'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert any("generate" in line for line in lines)
    assert lines[-1] == "set()"


@pytest.mark.parametrize("name", unsmear.__all__)
def test_every_public_name_resolves(name):
    assert getattr(unsmear, name).__name__.removeprefix("unsmear.") == name
