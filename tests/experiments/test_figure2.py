import json

import qexpress as qx

CURVES = {"a": "S S+A", "b": "S S+A D D+A", "c": "S S+A D D+A", "d": "D D+A T T+A"}


def test_every_curve_ends_at_its_floor(tmp_path):
    results = qx.reproduce(tmp_path / "out")
    assert json.loads((tmp_path / "out" / "results.json").read_text()) == results
    assert (tmp_path / "out" / "figure2.png").read_bytes().startswith(b"\x89PNG")
    expected = [(panel, name) for panel, names in CURVES.items() for name in names.split()]
    assert [(row["panel"], row["architecture"]) for row in results] == expected
    for row in results:
        assert row["train_loss"] >= row["train_floor"]
        assert (
            0.75 * row["haar_floor"] <= row["validation_loss"] <= (1.25 * row["haar_floor"] or 1e-5)
        )
    *weaker, exact = (row["validation_loss"] for row in results if row["panel"] == "b")
    assert min(weaker) >= 50 * exact
