"""What a sweep writes, what it skips, and what it refuses."""

import csv
import json
from itertools import product

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits
from typer.testing import CliRunner

import qexpress as qx
from qexpress.cli import app
from qexpress.experiments import sweep_workers
from qexpress.models import advice
from qexpress.report import sweep as sweep_report
from qexpress.support import threads
from qexpress.support.threads import thread_count
from qexpress.training.journal import Journal

STATES = qx.states.haar(2, 80, seed=0)
LABELS = 3 * qx.targets.RenyiMoment(2, 2, [0])(STATES)
SMALL = {"replicas": 1, "ancillas": 0, "depth": 2, "seeds": 2, "n_jobs": 1, "max_iter": 20}


@pytest.fixture
def fitted(monkeypatch):
    """The names of the runs that were fitted, and not taken from the folder."""
    names, fit_point = [], sweep_workers.fit_point

    def recording(point, experiment):
        names.append(point.name)
        return fit_point(point, experiment)

    monkeypatch.setattr(sweep_workers, "fit_point", recording)
    return names


@pytest.fixture
def curves(monkeypatch):
    """The axes of each curve that was drawn."""
    drawn, draw = [], sweep_report._draw_curve
    monkeypatch.setattr(sweep_report, "_draw_curve", lambda *a: drawn.append(a[0]) or draw(*a))
    return drawn


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """A small sweep without its plot, which would take most of the time."""
    monkeypatch.setattr("qexpress.experiments.sweep.plot_sweep", lambda *_: None)
    return lambda states=STATES, labels=LABELS, **options: qx.sweep(
        states, labels, out=tmp_path, **SMALL | options
    )


def table(folder):
    with (folder / "results.csv").open(newline="") as stream:
        return list(csv.DictReader(stream))


def dotted_levels(axes):
    return [line.get_ydata()[0] for line in axes.lines if line.get_linestyle() == ":"]


def test_table_lists_the_grid_in_order_with_its_models(sweep, tmp_path):
    axes = {"replicas": [1, 2], "ancillas": [1, 0], "depth": [1, 3], "seed": [7]}
    weights = np.arange(len(STATES))
    rows = sweep(
        replicas=[1, 2], ancillas=[1, 0], depth=[1, 3, 1], seeds=[7], sample_weight=weights
    )
    assert [tuple(row[name] for name in axes) for row in rows] == list(product(*axes.values()))
    for row, written in zip(rows, table(tmp_path), strict=True):
        assert float(written["loss"]) == row["loss"] == qx.load(tmp_path / row["model"]).loss_
    with threadpool_limits(1):
        alone = qx.QNNRegressor(replicas=1, ancillas=1, depth=3, max_iter=20, random_state=7)
        assert alone.fit(STATES, LABELS, weights).loss_ == rows[1]["loss"]


@pytest.mark.parametrize("output", ["bare", "auto"])
def test_plot_shows_the_floor_of_the_output_used(tmp_path, curves, output):
    row, _ = qx.sweep(STATES, LABELS, out=tmp_path, output=output, **SMALL)
    assert row["output"] == {"bare": "bare", "auto": "affine"}[output]
    floor = qx.floor(STATES, LABELS, output=row["output"])
    assert dotted_levels(curves[0]) == [row["floor"]] == [pytest.approx(floor.lower, rel=0.01)]
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_architecture_past_the_limits_has_no_floor(tmp_path, curves, monkeypatch):
    monkeypatch.setattr(advice, "MAX_EXPLAINED_SPAN", 4)
    rows = qx.sweep(STATES, LABELS, out=tmp_path, **SMALL | {"replicas": [1, 2], "seeds": 1})
    assert rows[1]["floor"] is None
    assert dotted_levels(curves[0]) == [rows[0]["floor"]]


def test_text_labels_are_classes(sweep, tmp_path):
    row, _ = sweep(labels=np.where(np.abs(STATES[:, 0]) > 0.5, "=up", "down"))
    assert list(qx.load(tmp_path / row["model"]).classes_) == ["=up", "down"]


def test_short_matrix_product_states_are_swept_as_their_vectors(sweep, tmp_path):
    chains = [qx.MPS([np.eye(2)[None], state.reshape(2, 2, 1)]) for state in STATES]
    row, _ = sweep(chains)
    errors = qx.load(tmp_path / row["model"]).predict(STATES) - LABELS
    assert np.mean(errors**2) == pytest.approx(row["loss"])


def test_rerun_fits_only_what_is_new_or_damaged(sweep, fitted, tmp_path):
    rows = sweep(seeds=3)
    fitted.clear()
    assert sweep(seeds=3) == rows
    assert not fitted
    (tmp_path / rows[0]["model"]).write_bytes(b"damaged")
    (tmp_path / rows[1]["model"]).with_suffix(".json").unlink()
    assert sweep(seeds=4)[:3] == rows
    assert fitted == ["S-depth2-seed0", "S-depth2-seed1", "S-depth2-seed3"]


@pytest.mark.filterwarnings("ignore:.*runs failed")
def test_another_grid_keeps_the_earlier_rows(sweep, tmp_path):
    states = qx.states.haar(1, 20, seed=0)
    data = {"states": states, "labels": abs(states[:, 0]) ** 2, "readout": 1, "seeds": 1}
    sweep(**data, replicas=[1, 2, 4], ancillas=[0, 1, 2], max_iter=2)
    earlier = table(tmp_path)
    assert {row["status"] for row in earlier} == {"failed", "finished"}
    (tmp_path / earlier[1]["model"]).unlink()
    rows = sweep(**data, replicas=4, ancillas=2, depth=[2, 10], max_iter=2)
    *kept, new = table(tmp_path)
    assert kept == earlier
    assert [row["depth"] for row in rows] == [2, 10]
    assert float(new["loss"]) == rows[1]["loss"]


@pytest.mark.parametrize(
    "change",
    [
        {"states": STATES.conj()},
        {"labels": np.nextafter(LABELS, 9)},
        {"sample_weight": np.arange(len(STATES))},
        {"max_iter": 21},
        {"time_limit": 1e9},
    ],
    ids=lambda change: next(iter(change)),
)
def test_other_data_or_settings_are_neither_reused_nor_destroyed(sweep, fitted, tmp_path, change):
    sweep()
    before = {path: path.read_bytes() for path in tmp_path.glob("runs/*/*")}
    assert (tmp_path / "results.csv").read_bytes() in before.values()
    with pytest.warns(qx.QexpressWarning, match="other data or settings"):
        rows = sweep(**change)
    assert len(fitted) == 4
    assert not {tmp_path / row["model"] for row in rows} & set(before)
    assert before == {path: path.read_bytes() for path in before}


def test_a_table_of_the_users_own_is_not_replaced(sweep, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(qx.InputError, match="not from a sweep"):
        sweep()
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_run_cut_short_by_ctrl_c_is_not_finished(sweep, fitted, tmp_path, monkeypatch):
    advance = Journal.advance

    def interrupted(journal, *arguments):
        advance(journal, *arguments)
        if journal.seed == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "advance", interrupted)
        with pytest.raises(KeyboardInterrupt):
            sweep(seeds=3)
    assert [row["status"] for row in table(tmp_path)] == ["finished", "pending", "pending"]
    fitted.clear()
    sweep(seeds=3)
    assert fitted == ["S-depth2-seed1", "S-depth2-seed2"]


@pytest.fixture
def accelerate(monkeypatch):
    """As on a Mac with eight cores, where threadpoolctl finds no BLAS."""
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [("VECLIB_MAXIMUM_THREADS", "2", 2), ("OMP_NUM_THREADS", "3", 3), ("OMP_NUM_THREADS", "", 8)],
)
def test_the_environment_limits_threads_with_accelerate(
    accelerate, monkeypatch, name, value, expected
):
    monkeypatch.setenv(name, value)
    with threads.own_threads():
        assert thread_count() == expected


@pytest.mark.parametrize("blas", ["visible", "accelerate"])
def test_every_run_has_one_thread(sweep, monkeypatch, request, blas):
    if blas == "accelerate":
        request.getfixturevalue(blas)
    counts, begin = set(), Journal.begin
    monkeypatch.setattr(Journal, "begin", lambda *a: counts.add(thread_count()) or begin(*a))
    with threadpool_limits(2):
        sweep()
    assert counts == {1}


@pytest.mark.filterwarnings("error::qexpress.QexpressWarning")
def test_warnings_of_runs_go_into_the_table(sweep):
    assert all("Raise depth" in row["warnings"] for row in sweep(replicas=2, max_iter=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": [4, 0]}, "depth must be"),
        ({"replicas": "auto"}, "replicas must be"),
        ({"ancillas": []}, "at least one"),
        ({"seeds": 0}, "seeds must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"optimizer": "sgd"}, "optimizer must be"),
        ({"epochs": 3}, "received 'epochs'"),
        ({"random_state": 3}, "Pass seeds"),
        ({"ansatz": qx.Ansatz.from_layout(2, 1)}, "an ansatz has its own"),
        ({"states": qx.states.shadows(STATES, 3, seed=0)}, "received shadows"),
        ({"readout": 5, "replicas": [1, 2]}, "need 6 wires"),
        ({"labels": LABELS[1:]}, "labels"),
        ({"labels": LABELS > 2, "output": "affine"}, "classifier's output"),
        ({"scheduler": "", "n_jobs": None}, "must be an address"),
        ({"scheduler": ""}, "leave it out"),
    ],
)
def test_options_wrong_for_every_run_are_refused_first(sweep, tmp_path, options, message):
    with pytest.raises(qx.InputError, match=message):
        sweep(**options)
    assert not list(tmp_path.iterdir())


def test_command_goes_past_a_failed_run_and_tries_it_again(tmp_path, fitted):
    np.savez(tmp_path / "data.npz", states=STATES, labels=LABELS)
    options = "--replicas 1 --ancillas 0,1 --depth 2 --seeds 1 --readout 2 --jobs 1 --json"
    command = ["sweep", str(tmp_path / "data.npz"), "--out", str(tmp_path), *options.split()]
    for _ in range(2):
        with pytest.warns(qx.QexpressWarning, match="1 of 2 runs failed"):
            result = CliRunner().invoke(app, command)
        assert result.exit_code == 1
    failed, finished = json.loads(result.stdout)
    assert (failed["status"], failed["loss"], finished["status"]) == ("failed", None, "finished")
    assert "need 3 wires" in table(tmp_path)[0]["error"]
    assert fitted == ["S+A-depth2-seed0", "S-depth2-seed0", "S-depth2-seed0"]
