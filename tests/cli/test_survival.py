"""`qexpress fit` under SIGKILL, Ctrl-C and a full disk.

Each mishap befalls a fork of this process, which has its kernels loaded already.
"""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import qexpress as qx
from qexpress.cli import main
from qexpress.support.archive import read_archive
from qexpress.training import journal

ADAM = "--replicas 2 --ancillas 1 --depth 6 --optimizer adam --max-iter 25 --tol 0"
FITS = {
    "adam": ADAM,
    "mini-batch": f"{ADAM} --batch-size 50",
    "lbfgs": "--replicas 2 --ancillas 1 --depth 6 --optimizer lbfgs --max-iter 20",
    "default": "",
}
MODEL, CHECKPOINT = Path("model.qx"), Path("model.qx.checkpoint")
CALLS_IN_A_STEP = 1500

# Other test modules load JAX, which warns of every fork. The forks here never call it.
pytestmark = pytest.mark.filterwarnings(
    "ignore::qexpress.QexpressWarning", "ignore:os.fork.. was called:RuntimeWarning"
)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """A folder with data, and a clock that stands still, so that every step is saved."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "SAVE_INTERVAL", 0)
    monkeypatch.setattr(journal, "time", SimpleNamespace(monotonic=lambda: 0))
    for name, seed in (("data.npz", 0), ("other.npz", 1)):
        states = qx.states.haar(2, 200, seed=seed)
        np.savez(name, states=states, labels=qx.targets.RenyiMoment(2, 2, [0])(states))


def fit(options, data="data.npz"):
    """The command's exit status."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", f"qexpress fit {data} --out {MODEL} {options}".split())
        patch.setattr(warnings, "showwarning", warnings.showwarning)
        with pytest.raises(SystemExit) as ending:
            main()
    return ending.value.code


def fit_with_mishap(options, n_saves, mishap):
    """The exit status of a fit in which `mishap` is called after so many checkpoints."""

    def child():
        save, count = journal.Journal._save, itertools.count(1)

        def save_and_count(*arguments):
            save(*arguments)
            if next(count) == n_saves:
                mishap()

        journal.Journal._save = save_and_count
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.exit(fit(options))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


def signal_after(n_calls, number=signal.SIGKILL):
    """A signal at a function call: unlike a timer, a moment that a seed can repeat."""
    count = itertools.count()
    return lambda: sys.setprofile(lambda *_: next(count) != n_calls or os.kill(os.getpid(), number))


def kill_in_next_write():
    np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)


def unbroken(options):
    assert fit(options) == 0
    contents = MODEL.read_bytes()
    MODEL.unlink()
    return contents


def n_saved_steps():
    with read_archive(CHECKPOINT, "checkpoint", journal.VERSION, "") as (_, arrays):
        return sum(len(array) for name, array in arrays.items() if name.endswith("/losses"))


@pytest.mark.parametrize("name", FITS)
def test_killed_fit_resumes_to_the_same_file(name):
    expected, rng, steps = unbroken(FITS[name]), np.random.default_rng(0), [0]
    for kill in [kill_in_next_write, *map(signal_after, rng.integers(CALLS_IN_A_STEP, size=3))]:
        status = fit_with_mishap(f"{FITS[name]} --resume", rng.integers(1, 4), kill)
        assert status == -signal.SIGKILL
        steps.append(n_saved_steps())
        assert steps[-1] > steps[-2]
        assert not MODEL.exists()
    assert list(Path().glob(".*.partial"))
    assert fit(f"{FITS[name]} --resume") == 0
    assert MODEL.read_bytes() == expected
    assert {path.name for path in Path().iterdir()} == {"data.npz", "other.npz", MODEL.name}


def test_kill_while_the_model_is_written_keeps_the_old_one():
    expected = unbroken(ADAM)
    MODEL.write_bytes(b"the old model")

    assert fit_with_mishap(ADAM, 25, kill_in_next_write) == -signal.SIGKILL
    assert list(Path().glob(f".{MODEL}.????????.partial"))
    assert MODEL.read_bytes() == b"the old model"
    assert fit(f"{ADAM} --resume") == 0
    assert MODEL.read_bytes() == expected


@pytest.mark.parametrize(
    ("options", "data"), [("", "other.npz"), ("--seed 1", "data.npz"), ("--depth 7", "data.npz")]
)
def test_resuming_with_other_data_or_settings_is_refused(options, data, capfd):
    fit_with_mishap(ADAM, 2, signal_after(0))
    saved = CHECKPOINT.read_bytes()
    assert fit(f"{ADAM} --resume {options}", data) == 1
    assert "other data or settings" in capfd.readouterr().err
    assert CHECKPOINT.read_bytes() == saved


def test_ctrl_c_keeps_the_best_model_so_far():
    options = f"{ADAM} --learning-rate 0.3"
    expected = unbroken(options)
    assert fit_with_mishap(options, 6, lambda: signal.raise_signal(signal.SIGINT)) == 130
    model, data = qx.load(MODEL), np.load("data.npz")
    assert (model.stop_reason_, model.n_iter_) == ("interrupted", 6)
    assert model.loss_ == model.history_["train_loss"].min()
    errors = model.predict(data["states"]) - data["labels"]
    assert np.mean(errors**2) == pytest.approx(model.loss_)
    assert fit(f"{options} --resume") == 0
    assert MODEL.read_bytes() == expected


@pytest.mark.parametrize("name", FITS)
def test_ctrl_c_at_any_call_keeps_a_model_and_exits_with_130(name):
    """Among those calls are Numba's own, with which it hands a kernel's results over."""
    expected, rng, data = unbroken(FITS[name]), np.random.default_rng(0), np.load("data.npz")
    for n_calls in rng.integers(3 * CALLS_IN_A_STEP, size=6):
        status = fit_with_mishap(FITS[name], 1, signal_after(n_calls, signal.SIGINT))
        model = qx.load(MODEL)
        assert (status, model.stop_reason_) == (130, "interrupted")
        assert np.mean((model.predict(data["states"]) - data["labels"]) ** 2) == pytest.approx(
            model.loss_
        )
        MODEL.unlink()
    assert fit(f"{FITS[name]} --resume") == 0
    assert MODEL.read_bytes() == expected


def test_full_disk_is_a_clear_error_and_keeps_the_last_checkpoint(capfd):
    expected = unbroken(ADAM)
    capfd.readouterr()

    def fill_disk():
        size = CHECKPOINT.stat().st_size // 2
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    assert fit_with_mishap(ADAM, 3, fill_disk) == 1
    message = capfd.readouterr().err
    assert f"Error: Cannot write {CHECKPOINT}" in message
    assert "Traceback" not in message
    assert n_saved_steps() == 3
    assert not list(Path().glob(".*.partial"))
    assert fit(f"{ADAM} --resume") == 0
    assert MODEL.read_bytes() == expected
