import json

import numpy as np
import pandas as pd
import pytest
from inputs.samples import unit_vectors

from qexpress.inputs.dataset import read_dataset
from qexpress.support.errors import InputError, QexpressWarning

STATES, LABELS, ORDER = unit_vectors(4, 2), [0.5, -1.5, 2.25, 0.75], [2, 0, 3, 1]
FRAME = pd.DataFrame(STATES, columns=["a0", "a1"])


@pytest.fixture
def read(tmp_path):
    def read(states, labels):
        (tmp_path / "states.csv").write_text(states)
        (tmp_path / "labels.csv").write_text(labels)
        return read_dataset(tmp_path / "states.csv", tmp_path / "labels.csv")

    return read


@pytest.mark.parametrize("keys", [[7, 3, 5, 9], [0, 1, 2, 3], list("dbca")])
@pytest.mark.parametrize("title", ["label", "energy"])
@pytest.mark.parametrize(("own", "other"), [("id", "ID"), ("id", "sample_id"), ("run", "run")])
def test_labels_are_joined_by_the_key(read, keys, title, own, other):
    labels = pd.DataFrame({other: keys, title: LABELS}).iloc[ORDER]
    for columns in ([other, title], [title, other]):
        data = read(FRAME.assign(**{own: keys}).to_csv(index=False), labels[columns].to_csv())
        assert data.labels.tolist() == LABELS
        assert f"joined by {own!r}" in data.summary()


def test_the_index_of_a_filtered_frame_is_a_key(read):
    index = [9, 4, 7, 2]
    labels = pd.Series(LABELS, index).iloc[ORDER]
    assert read(FRAME.set_axis(index).to_csv(), labels.to_csv()).labels.tolist() == LABELS


def test_row_numbers_alone_are_no_key(read):
    labels = pd.Series(LABELS).to_csv()
    for states in (FRAME, FRAME.set_axis([9, 4, 7, 2]), FRAME.assign(id=[7, 3, 5, 9])):
        assert read(states.to_csv(), labels).labels.tolist() == LABELS
    with pytest.raises(InputError, match="different orders"):
        read(FRAME.set_axis(ORDER).to_csv(), labels)


@pytest.mark.parametrize(
    ("own", "other", "message"),
    [
        ([7, 3, 5, 9], [3, 5, 7, 8], "9 occurs only among the states"),
        ([7, 3, 5, 9], [3, 5, 7, 9, 1], "1 occurs only among the labels"),
        ([7, 3, 5, 9], [3, 5, 7, 9, 3], "3 occurs 2 times among the labels"),
        ([7, 3, 5, 5], [3, 5, 7, 5], "5 occurs 2 times among the states"),
        ([0, 1, 2, 3], [1, 2, 3, 4], "0 occurs only among the states"),
    ],
)
def test_missing_and_repeated_keys_are_named(read, own, other, message):
    with pytest.raises(InputError, match=message):
        read(FRAME.assign(id=own).to_csv(), pd.DataFrame({"id": other, "label": 0.5}).to_csv())


@pytest.mark.parametrize("labels", ["id\n3\n5\n7\n9\n", "id,label\n3,\n5,\n7,\n9,\n"])
def test_keys_are_never_taken_for_labels(read, labels):
    with pytest.raises(InputError, match="no labels"):
        read(FRAME.to_csv(), labels)


def test_variables_and_records_have_keys_too(tmp_path):
    keys = np.array([7, 3, 5, 9])
    np.savez(tmp_path / "states.npz", psi=STATES, id=keys)
    records = [{"id": str(keys[row]), "y": LABELS[row]} for row in ORDER]
    (tmp_path / "labels.json").write_text(json.dumps(records))
    np.savez(tmp_path / "labels.npz", id=keys[ORDER], energy=np.take(LABELS, ORDER))
    for name in ("labels.json", "labels.npz"):
        assert read_dataset(tmp_path / "states.npz", tmp_path / name).labels.tolist() == LABELS
    assert read_dataset(tmp_path / "states.npz").labels is None


@pytest.mark.parametrize("form", ["s{}.qasm", "s{}", "data/circuits/s{}.qasm", "C:\\c\\s{}.qasm"])
@pytest.mark.parametrize("header", ["file,label\n", "filename,energy\n", "circuit,y\n", ""])
def test_circuits_are_joined_by_their_file_names(tmp_path, form, header):
    for number in (1, 2, 10):
        (tmp_path / f"s{number}.qasm").write_text("OPENQASM 2.0; qreg q[1];")
    rows = "".join(f"{form.format(number)},{number / 4}\n" for number in (1, 10, 2))
    (tmp_path / "labels.csv").write_text(header + rows)
    assert read_dataset(tmp_path, tmp_path / "labels.csv").labels.tolist() == [0.25, 0.5, 2.5]


@pytest.fixture
def read_labels(tmp_path):
    (tmp_path / "states.csv").write_text("id,a0,a1\ns1,1,0\ns2,0,1\ns3,0.6,0.8\ns4,0.8,0.6\n")

    def read(text):
        (tmp_path / "labels.csv").write_text(text)
        return read_dataset(tmp_path / "states.csv", tmp_path / "labels.csv").labels.tolist()

    return read


@pytest.mark.parametrize(
    ("cell", "message"),
    [("", "line 2.*missing"), ("about 4", "line 2.*'about 4'"), ("nan", r"\(row 1, counting")],
)
def test_a_bad_first_label_is_named_at_its_place_in_the_file(read_labels, cell, message):
    with pytest.raises(InputError, match=message):
        read_labels(f"id,label\ns4,{cell}\ns3,0.3\ns2,0.2\ns1,0.1\n")


def test_a_row_of_units_is_not_a_bad_label(read_labels):
    assert read_labels("id,label\n-,cm^-1\ns4,4\ns3,3\ns2,2\ns1,1\n") == [1, 2, 3, 4]


def test_keys_alone_are_not_classes(read_labels):
    with pytest.raises(InputError, match="only column is the key 'id'"):
        read_labels("id\ns1\ns2\ns3\ns4\n")


@pytest.mark.parametrize("respelled", ["Up", "up.", "\N{FULLWIDTH LATIN SMALL LETTER U}p"])
def test_a_class_in_two_spellings_draws_a_warning(read_labels, respelled):
    with pytest.warns(QexpressWarning, match="count as two classes"):
        assert read_labels(f"up\ndown\n{respelled}\ndown\n") == ["up", "down", respelled, "down"]


def test_a_key_needs_one_value_for_each_state(tmp_path):
    np.savez(tmp_path / "states.npz", states=[[1, 0], [0.6, 0.8]], id=[5, 6, 7])
    (tmp_path / "labels.csv").write_text("id,label\n5,up\n6,down\n7,down\n")
    with pytest.raises(InputError, match="3 values for 2 states"):
        read_dataset(tmp_path / "states.npz", tmp_path / "labels.csv")
