"""Every example in the README, the manual and `examples/` runs."""

import re
import runpy
import sys

import pytest
import typer
from manual import PAGES, ROOT, run_page

import qexpress as qx
from qexpress.cli import app


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(monkeypatch, tmp_path, page):
    """A page's python and sh blocks run in order in one folder, and its links lead somewhere."""
    monkeypatch.chdir(tmp_path)
    text = run_page(page)
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize(
    "script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_example(monkeypatch, tmp_path, capsys, script):
    monkeypatch.chdir(tmp_path)
    small = {"phase_diagram.py": ["--qubits", "14", "--states", "3"]}.get(script.name, [])
    monkeypatch.setattr(sys, "argv", [script.name, *small])
    runpy.run_path(script, run_name="__main__")
    assert capsys.readouterr().out


def test_the_reference_lists_every_public_name_and_option():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands
    options = [
        name for c in commands.values() for p in c.params for name in p.opts if name[0] == "-"
    ]
    names = [*qx.__all__, *qx.QNNRegressor().get_params(), *commands, *options]
    assert [name for name in names if not re.search(rf"(?<![\w-]){name}\b", text)] == []
