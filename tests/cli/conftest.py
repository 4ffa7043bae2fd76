import sys

import pytest

from qexpress.cli import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run a command line in a scratch folder. Return its standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["qexpress", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return run
