"""A fit that is cut short never takes the place of a better result."""

import json
import os
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import qexpress as qx
from qexpress.cli import app
from qexpress.training import journal

SHORT = "--time-limit 1e-9"
MODEL = Path("model.qx")

pytestmark = pytest.mark.filterwarnings("ignore::qexpress.QexpressWarning")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, purity):
    """A folder with data, and a clock that passes the short limit whenever it is read."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "time", SimpleNamespace(monotonic=count(step=1e-6).__next__))
    np.savez("data.npz", states=purity[1], labels=purity[2])
    np.savez("larger.npz", states=purity[1], labels=100 * purity[2])


def fit(options="", data="data.npz", status=0):
    """The model file that the command says it wrote."""
    line = f"fit {data} --out {MODEL} --replicas 2 --ancillas 1 --depth 4 --max-iter 20 --json"
    result = CliRunner().invoke(app, f"{line} {options}".split())
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)["model"]


def test_a_finished_model_and_its_plot_outlive_a_refit_that_runs_out_of_time():
    assert fit("--plot loss.svg") == "model.qx"
    before = MODEL.read_bytes(), Path("loss.svg").read_bytes()
    assert fit(f"--plot loss.svg {SHORT}") == "model.unfinished.qx"
    assert (MODEL.read_bytes(), Path("loss.svg").read_bytes()) == before
    assert qx.load("model.unfinished.qx").stop_reason_ == "time_limit"
    assert Path("loss.unfinished.svg").exists()
    assert fit("--seed 1") == "model.qx"
    assert qx.load(MODEL).seed_ == 1


def test_a_finished_model_outlives_an_interrupted_refit(monkeypatch):
    def ctrl_c(progress):
        raise KeyboardInterrupt

    fit()
    before, train = MODEL.read_bytes(), qx.QNNRegressor.fit
    monkeypatch.setattr(
        qx.QNNRegressor, "fit", lambda *data, **more: train(*data, **more | {"progress": ctrl_c})
    )
    assert qx.load(fit(status=130)).stop_reason_ == "interrupted"
    assert MODEL.read_bytes() == before


def test_an_unfinished_model_gives_way_only_to_one_as_good():
    assert fit(SHORT) == fit(f"{SHORT} --resume") == "model.qx"
    assert fit(SHORT, "larger.npz") == fit(SHORT, "larger.npz") == "model.unfinished.qx"


def test_files_that_are_not_models_stay_too():
    for name in (MODEL, "model.unfinished.qx"):
        Path(name).write_text("mine")
    assert fit(SHORT) == "model.unfinished-2.qx"
    assert MODEL.read_text() == "mine"


def test_a_fit_into_a_pipe_leaves_no_file():
    os.mkfifo(MODEL)
    with MODEL.open("r+b", buffering=0) as pipe:
        assert fit(SHORT) == "model.qx"
        assert MODEL.is_fifo()
        assert pipe.read(2) == b"PK"
    assert {path.name for path in Path().iterdir()} == {"data.npz", "larger.npz", "model.qx"}
