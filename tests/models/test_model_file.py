import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import qexpress as qx


def rewritten(source, target, header=None, **arrays):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "header.json":
                data = json.dumps(json.loads(data) | (header or {}))
            elif name[:-4] in arrays:
                np.save(stream := io.BytesIO(), arrays[name[:-4]])
                data = stream.getvalue()
            new.writestr(name, data)
    return target


@pytest.fixture
def saved(tmp_path, purity_model):
    purity_model.save(tmp_path / "purity.qx")
    return tmp_path / "purity.qx"


@pytest.mark.filterwarnings("ignore:Training")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": "convolutional", "placement": "interleaved", "depth": 2, "replicas": 2},
        {"layout": [(0, 1), (2, 1)], "readout": np.int64(2)},
    ],
    ids=str,
)
def test_round_trip(tmp_path, options):
    states = np.pad(qx.states.real(1, 40, seed=0), [(0, 0), (1, 1)])
    labels = 5 * qx.targets.Observable("ZI")(states) ** 2
    model = qx.QNNRegressor(**options, random_state=3).fit(
        states, labels, validation=(states, labels)
    )
    model.save(tmp_path / "a")
    loaded = qx.load(tmp_path / "a")
    assert np.array_equal(loaded.predict(states), model.predict(states))
    assert np.array_equal(loaded.history_, model.history_)
    assert (loaded.summary(), loaded.explain()) == (model.summary(), model.explain())
    with pytest.warns(qx.QexpressWarning, match="outside the span"):
        loaded.predict(np.eye(4))
    loaded.save(tmp_path / "b")
    assert (tmp_path / "b").read_bytes() == (tmp_path / "a").read_bytes()
    assert np.array_equal(loaded.fit(states, labels).network_.gates, model.network_.gates)


def test_a_version_1_file_still_opens(purity):
    model = qx.load(Path(__file__).with_name("purity_version_1.qx"))
    np.testing.assert_allclose(model.predict(purity[1]), purity[2], atol=1e-10)
    assert (model.architecture_, model.seed_, model.explain().obstruction) == ("D+A", 0, None)


@pytest.mark.parametrize("kind", ["table", "sum", "invariant"])
def test_a_version_2_file_still_opens(kind):
    model, states = (
        qx.load(Path(__file__).with_name(f"{kind}_version_2.qx")),
        qx.states.haar(3, 9, seed=9),
    )
    targets = {"invariant": qx.targets.RenyiMoment(3, 2, [1])}
    target = targets.get(kind, qx.targets.Observable({"XZI": 1, "IYY": 2, "IIZ": -1}))
    np.testing.assert_allclose(model.predict(states), target(states), atol=1e-9)
    assert model.structure_ == kind.replace("table", "whole")


def test_damage_is_noticed_or_harmless(tmp_path, saved, purity, rng):
    data, expected, n_refused = saved.read_bytes(), qx.load(saved).predict(purity[1]), 0
    for position in rng.integers(len(data), size=150):
        for damaged in (
            data[:position],
            data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :],
        ):
            (tmp_path / "damaged").write_bytes(damaged)
            try:
                assert np.array_equal(qx.load(tmp_path / "damaged").predict(purity[1]), expected)
            except qx.InputError:
                n_refused += 1
    assert n_refused > 250


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"version": 3}}, "newer qexpress"),
        ({"header": {"format": "qexpress checkpoint"}}, "it holds a qexpress checkpoint"),
        ({"header": {"terms": [{"qubits": [0, 9], "network": 0}]}}, "damaged"),
        (
            {"header": {"architecture": {"n_qubits": 10**9}}},
            "too many wires",
        ),
        ({"gates": np.zeros((2, 4, 4))}, "do not match"),
        ({"gates": np.array([print], object)}, "damaged"),
        ({"scale": np.array([np.nan])}, "scale and shift"),
        ({"history": np.zeros(3)}, "history"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_explained(tmp_path, saved, change, message):
    with pytest.raises(qx.InputError, match=message):
        qx.load(rewritten(saved, tmp_path / "other", **change))


def test_a_failed_save_keeps_the_old_file(monkeypatch, saved, purity_model):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(qx.QexpressError, match="No space left"):
        purity_model.save(saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)
