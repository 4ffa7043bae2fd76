import gzip
import json
import struct

import cirq
import h5py
import numpy as np
import pandas as pd
import pytest
from inputs.samples import density_matrices, unit_vectors
from numpy.testing import assert_allclose
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy.io import savemat

from qexpress.inputs.dataset import read_dataset
from qexpress.inputs.files import limits
from qexpress.support.errors import InputError, TooLargeError

STATES, MIXED, LABELS = unit_vectors(5, 8), density_matrices(5, 4), np.linspace(-1, 0.6, 5)
CLASSES = ["up", "down", "up", "left", "up"]
STRING_METADATA = np.array([0xDD000000, 2, 1, 1, 1, 1], "<u4")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")


def save_matlab_73(path, arrays):
    """MATLAB's layout: a 512-byte header, reversed axes, and fields for the complex parts."""

    def store(group, name, value):
        if isinstance(value, str):
            kind, value = "char", np.array([list(map(ord, value))], np.uint16)
        elif isinstance(value, list):
            cells = [
                store(file.require_group("#refs#"), f"{name}{k}", v) for k, v in enumerate(value)
            ]
            kind, value = "cell", np.array([[cell.ref for cell in cells]], h5py.ref_dtype)
        else:
            kind, value = "double", np.atleast_2d(value)
            if np.iscomplexobj(value):
                value = np.rec.fromarrays([value.real, value.imag], names="real,imag")
        dataset = group.create_dataset(name, data=value.T)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in arrays.items():
            store(file, name, value)


def save_json(path, tree):
    def plain(value):
        return value.tolist() if hasattr(value, "tolist") else {"im": value.imag, "re": value.real}

    path.write_text(json.dumps(tree, default=plain))


FORMATS = {
    "plain.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "version7.mat": lambda path, arrays: savemat(path, arrays, do_compression=True),
    "version73.mat": save_matlab_73,
    "plain.H5": save_hdf5,
    "plain.json": save_json,
}
LAYOUTS = {
    "usual": ({"states": STATES, "labels": LABELS, "times": LABELS + 1}, STATES),
    "columns": ({"Psi": STATES.T, "Y": LABELS[None]}, STATES),
    "unnamed": ({"arr_0": STATES, "arr_1": LABELS}, STATES),
    "parts": ({"psi_re": STATES.real, "psi_im": STATES.imag, "target": LABELS}, STATES),
    "pairs": ({"X": np.stack([STATES.real, STATES.imag], -1), "y": LABELS}, STATES),
    "blocks": ({"X": np.stack([STATES.real, STATES.imag], 1), "y": LABELS}, STATES),
    "mixed": ({"rho": MIXED, "labels": LABELS}, MIXED),
    "mixed pages": ({"rho": np.moveaxis(MIXED, 0, -1), "labels": LABELS}, MIXED),
    "mixed pairs": ({"rho": np.stack([MIXED.real, MIXED.imag], -1), "labels": LABELS}, MIXED),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_and_layout_gives_the_clean_result(tmp_path, name, layout):
    arrays, expected = LAYOUTS[layout]
    FORMATS[name](tmp_path / name, arrays)
    data = read_dataset(tmp_path / name)
    assert_allclose(data.states, expected)
    assert_allclose(data.labels, LABELS, strict=True)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    FORMATS[name](path, LAYOUTS["usual"][0])
    whole = path.read_bytes()
    for size in (3, 130, len(whole) // 2):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=name):
            read_dataset(path)


def test_matlab_cells_structs_and_class_names(tmp_path):
    kets = np.empty(5, object)
    kets[:] = [state[:, None] for state in STATES]
    savemat(tmp_path / "a.mat", {"run": {"psi": kets, "labels": np.array(CLASSES, object)}})
    savemat(tmp_path / "b.mat", {"psi": STATES, "labels": CLASSES})  # A padded char matrix.
    save_matlab_73(tmp_path / "c.mat", {"psi": list(kets), "labels": CLASSES})
    save_hdf5(tmp_path / "d.h5", {"run/psi": STATES, "run/labels": np.array(CLASSES, "S")})
    for path in tmp_path.iterdir():
        data = read_dataset(path)
        assert_allclose(data.states, STATES)
        assert data.labels.tolist() == CLASSES


def matlab_string(name):
    """A version 7 `string`: an opaque array whose text is kept elsewhere in the file."""

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def matrix(kind, *fields):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(fields))

    shape = element(5, struct.pack("<ii", 6, 1))
    numbers = matrix(13, shape, element(1, b""), element(6, STRING_METADATA.tobytes()))
    return matrix(17, *(element(1, text) for text in (name, b"MCOS", b"string")), numbers)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", [7, 7.3])
def test_matlab_strings_are_refused_as_labels_and_harmless_otherwise(tmp_path, version):
    path, states = tmp_path / "data.mat", unit_vectors(6, 4)

    def save(*strings):
        if version == 7:
            savemat(path, {"M": states})
            path.write_bytes(path.read_bytes() + b"".join(map(matlab_string, strings)))
            return
        save_matlab_73(path, {"M": states})
        with h5py.File(path, "a") as file:
            for name in strings:
                file[name] = STRING_METADATA[None]
                file[name].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)

    save(b"labels", b"note")
    with pytest.raises(InputError, match=r"labels is a MATLAB object.*cellstr"):
        read_dataset(path)
    save(b"note")
    assert_allclose(read_dataset(path).states, states)
    assert read_dataset(path).labels is None


def test_a_matlab_struct_array_of_version_73(tmp_path):
    path = tmp_path / "data.mat"
    save_matlab_73(path, {"psi": list(STATES), "label": [np.array(x) for x in LABELS]})
    with h5py.File(path, "a") as file:
        for field in ("psi", "label"):
            del file[field].attrs["MATLAB_class"]
            file.move(field, f"runs/{field}")
    assert_allclose(read_dataset(path).states, STATES)
    assert_allclose(read_dataset(path).labels, LABELS)


@pytest.mark.parametrize("count", [4, 12])
def test_a_pattern_gathers_one_variable_for_each_state(tmp_path, count):
    states, energies = unit_vectors(count, 4), np.arange(count) / 7
    save_hdf5(tmp_path / "a.h5", {f"ground/{k}": s for k, s in enumerate(states)} | {"e": energies})
    data = read_dataset(tmp_path / "a.h5", states="ground/*")
    assert_allclose(data.states, states)
    assert_allclose(data.labels, energies)


def test_json_that_cirq_writes(tmp_path):
    cirq.to_json({"states": STATES}, tmp_path / "data.json")
    assert_allclose(read_dataset(tmp_path / "data.json").states, STATES)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mat", b"# name: psi\n# type: matrix\n# rows: 1\n# columns: 2\n 1 0\n", "Octave.*-v7"),
        ("a.mat", b"# Created by Octave 9\n" * 9, "Octave.*-v7"),
        ("a.qpy", b"QISKIT", r"QPY.*qpy\.load"),
        ("a.json", '{"psi": [[1, 0]], "y": ["é"]}'.encode("cp1252"), "Save it as UTF-8"),
        ("a.json", "[[1, 0]]".encode("utf-16"), "Save it as UTF-8"),
        ("a.csv", b'"{0.9, 0.1*I}","{-0.1*I, 0.1}"\n' * 3, "Mathematica.*Flatten"),
        ("a.txt", b"2 4\n1 0 0 0\n0 0.6 0.8 0\n", "line 1.*size of the table"),
    ],
)
def test_formats_that_are_not_read_say_how_to_save(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / name)


def test_json_records_lines_and_data_frames(tmp_path):
    records = [
        {"id": row, "state": list(map(str, state)), "label": label}
        for row, (state, label) in enumerate(zip(STATES, LABELS, strict=True))
    ]
    save_json(tmp_path / "records.json", {"version": 1, "data": records})
    (tmp_path / "lines.jsonl").write_text("\n\n".join(map(json.dumps, records)), "utf-8-sig")
    frame = pd.DataFrame(STATES, index=[0, 2, 3, 10, 11]).assign(label=LABELS)
    for orient in ("columns", "records", "split"):
        frame.to_json(tmp_path / f"{orient}_frame.json", orient=orient)
    for path in tmp_path.iterdir():
        data = read_dataset(path)
        assert_allclose(data.states, STATES, atol=1e-9)
        assert_allclose(data.labels, LABELS, atol=1e-9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"states": [[1, 0],\n[0, 1],]}', "line 2.*not valid JSON"),
        ('{"states": [[1, 0]], "states": [[0, 1]]}', "'states' twice"),
        ('{"states": [[1, 0], [1, 0, 0, 0]]}', r"states\[1\] has shape \(4,\)"),
        ('{"states": [[1, 0], [null, 1]]}', r"states\[1\]"),
        ('[{"00": 0.6, "11": 0.8}]', "every amplitude"),
        ('[{"state": [1, 0], "label": "a"}, {"state": [1, 0]}]', r"labels\[1\]"),
        ('{"states": [[1, 0]], "labels": [1, 2, 3]}', "3 rows.*1 states"),
        ("[" * 100_000, "damaged"),
        ("[]", "at least one state"),
        ("{}", "no variables"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "data.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "data.json")


def test_little_endian_files_match_qiskit_s_own_reversal(tmp_path):
    for kind, states in ((Statevector, STATES), (DensityMatrix, MIXED)):
        np.save(tmp_path / "data.npy", [kind(state).reverse_qargs().data for state in states])
        assert_allclose(read_dataset(tmp_path / "data.npy", qubit_order="little").states, states)


def test_the_summary_is_one_line(tmp_path):
    np.save(tmp_path / "mixed.npy", MIXED)
    np.save(tmp_path / "labels.npy", LABELS)
    np.save(tmp_path / "one.npy", [0.6, 0.8])
    assert read_dataset(tmp_path / "mixed.npy", tmp_path / "labels.npy").summary() == (
        "5 mixed complex states of 2 qubits; qubit order big "
        "(qubit 0 is the most significant bit); labels from -1 to 0.6."
    )
    assert read_dataset(tmp_path / "one.npy").summary().startswith("1 pure real state of 1 qubit;")


def test_a_square_array_is_settled_by_its_norms_or_by_the_user(tmp_path):
    path, square = tmp_path / "data.npy", unit_vectors(4, 4)
    np.save(path, square.T)
    assert_allclose(read_dataset(path).states, square)
    unitary, _ = np.linalg.qr(square)
    np.save(path, unitary)
    with pytest.raises(InputError, match=r"in rows, or .*in columns.*--states-in"):
        read_dataset(path)
    assert_allclose(read_dataset(path, states_in="columns").states, unitary.T)


def test_features_are_transposed_only_on_evidence(tmp_path):
    np.save(tmp_path / "data.npy", 3 * STATES.T)
    with pytest.raises(InputError, match="power of two"):
        read_dataset(tmp_path / "data.npy", normalize=True)
    assert_allclose(read_dataset(tmp_path / "data.npy", LABELS, normalize=True).states, STATES)


def test_variables_are_named_where_there_is_a_choice(tmp_path):
    path = tmp_path / "data.h5"
    save_hdf5(path, {"train/psi": STATES, "test/psi": STATES[:2], "u": LABELS, "v": -LABELS})
    with pytest.raises(InputError, match=r"'test/psi', 'train/psi'.*--states"):
        read_dataset(path)
    assert read_dataset(path, states="test/psi").labels is None
    assert read_dataset(path, ["u", "v"], states="/train/psi").labels.shape == (5, 2)


def test_pickles_are_never_loaded(tmp_path):
    objects = np.array([{}, {}])
    np.save(tmp_path / "data.npy", objects)
    (tmp_path / "data.pkl").write_bytes(b"N.")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="pickle"):
            read_dataset(path)
    np.savez(tmp_path / "data.npz", states=STATES, settings=objects)
    assert_allclose(read_dataset(tmp_path / "data.npz").states, STATES)


def test_hdf5_data_in_other_files_is_not_read(tmp_path):
    save_hdf5(tmp_path / "other.h5", {"psi": STATES})
    STATES.tofile(tmp_path / "raw")
    layout = h5py.VirtualLayout(STATES.shape, complex)
    layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "psi", STATES.shape)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["link"] = h5py.ExternalLink(tmp_path / "other.h5", "psi")
        file.create_dataset("stored", STATES.shape, complex, external=tmp_path / "raw")
        file.create_virtual_dataset("virtual", layout)
    for name in ("link", "stored", "virtual"):
        with pytest.raises(InputError, match="another file"):
            read_dataset(tmp_path / "data.h5", states=name)


def test_limits_are_checked_before_memory_is_taken(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "unwritten.h5", "w") as file:
        file.create_dataset("states", (10**9, 1024), complex, chunks=True)
    with pytest.raises(TooLargeError, match="limit is 8 GB"):
        read_dataset(tmp_path / "unwritten.h5")

    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**5)
    for name in ("plain.npz", "version7.mat"):
        FORMATS[name](tmp_path / name, {"states": np.zeros((10**4, 4))})
    (tmp_path / "text.gz").write_bytes(gzip.compress(b"1,0\n" * 10**5))
    for name in ("plain.npz", "version7.mat", "text.gz"):
        with pytest.raises(TooLargeError, match="unpacks to"):
            read_dataset(tmp_path / name)

    np.save(tmp_path / "data.npy", STATES)
    monkeypatch.setattr(limits, "MAX_QUBITS", 2)
    with pytest.raises(TooLargeError, match="3 qubits"):
        read_dataset(tmp_path / "data.npy")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    with pytest.raises(TooLargeError, match="limit for such a file"):
        read_dataset(tmp_path / "data.npy")


def test_a_missing_file_or_a_wrong_option_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_dataset(tmp_path / "absent.csv")
    with pytest.raises(InputError, match=r"--qubit-order.*'big', 'little'"):
        read_dataset(tmp_path / "absent.csv", qubit_order="qiskit")


def test_a_json_null_is_called_missing(tmp_path):
    (tmp_path / "data.json").write_text('{"states": [[1, 0], [null, 1]]}')
    with pytest.raises(InputError, match=r"states\[1\].*The value is missing"):
        read_dataset(tmp_path / "data.json")
