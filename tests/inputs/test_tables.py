import numpy as np
import pandas as pd
import pytest
import qutip
from inputs.samples import density_matrices, unit_vectors
from numpy.testing import assert_allclose

from qexpress.inputs.dataset import read_dataset
from qexpress.inputs.files import text
from qexpress.support.errors import InputError

STATES = np.vstack([[0, 1, 0, 0], unit_vectors(6, 4)])
LABELS = np.abs(STATES) ** 2 @ [1, 1, -1, -1]
CLASSES = ["phase 1", "phase 2", "no order", "phase 1", "phase 2", "phase 1", "no order"]
FRAME = pd.DataFrame(STATES).assign(label=LABELS)
PARTS = pd.DataFrame(STATES.view(float), columns=[f"{p}{k}" for k in "0123" for p in ("Re", "Im")])
CSV = FRAME.to_csv()


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(path, *arguments, **options)

    return read


def lines(cell, delimiter, states=STATES):
    return "".join(delimiter.join(map(cell, state)) + "\n" for state in states.tolist())


def spaced(unit):
    return lambda z: f"{z.real} {'-' if z.imag < 0 else '+'} {abs(z.imag)}{unit}"


WITHOUT_LABELS = {
    "matlab": lines(lambda z: f"{z.real:.5g}{z.imag:+.5g}i", ","),
    "julia": lines(spaced("im"), "\t"),
    "julia with blanks": lines(spaced("im"), " "),
    "mathematica": lines(lambda z: f'"{spaced("*I")(z)}"', ","),
    "mathematica output form": lines(spaced(" I"), "  "),
    "plus minus": lines(lambda z: f"{z.real}+{z.imag}j", ","),
    "fortran": lines(lambda z: f"({z.real},{z.imag})", " "),
    "python lists": "\n".join(map(str, STATES.tolist())),
    "decimal commas and blanks": lines(str, " ").replace(".", ","),
    "numbered header": pd.DataFrame(STATES).to_csv(index=False),
    "bit strings": pd.DataFrame(STATES, columns=["00", "01", "10", "11"]).to_csv(index=False),
    "bit strings without zeros": pd.DataFrame(STATES, columns=[0, 1, 10, 11]).to_csv(index=False),
    "one remark a row": lines(str, ",").replace("\n", ",seen\n").replace("seen", "Remark", 1),
    "index and no header": pd.DataFrame(STATES).to_csv(header=False),
    "shuffled index": pd.DataFrame(STATES, index=[9, 4, 7, 0, 2, 5, 3]).to_csv(header=False),
    "row names": pd.DataFrame(STATES, index=list("abcdefg")).to_csv(header=False),
    "states in columns": pd.DataFrame(STATES.T).to_csv(),
    "part blocks": PARTS[sorted(PARTS)].to_csv(index=False),
    "repeated part names": PARTS.to_csv(index=False, header=["real", "imag"] * 4),
    "units row": PARTS.to_csv(index=False).replace("\n", "\n" + "a.u.," * 7 + "a.u.\n", 1),
    "empty label column": FRAME.assign(label=None).to_csv(),
    "header in a comment": "# " + PARTS.to_csv(index=False, sep=" "),
}
WITH_LABELS = {
    "pandas": CSV,
    "no index": FRAME.to_csv(index=False),
    "saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "no cell above the index": FRAME.to_csv(index_label=False, sep=" "),
    "no header": FRAME.to_csv(header=False, index=False),
    "label first": FRAME[["label", 0, 1, 2, 3]].to_csv(header=False, index=False),
    "reordered": FRAME[[2, "label", 0, 3, 1]].to_csv(),
    "capitals": CSV.upper(),
    "old mac": CSV.replace("\n", "\r"),
    "spaces": CSV.replace(",", " , "),
    "quoted": FRAME.to_csv(quoting=1),
    "spare delimiters": CSV.replace("\n", ",\n,,,,,,\n \n"),
    "titles": f"Run 3\nExported,2024-05-01\nRows,7\n\n{CSV}# The end\n",
    "rows commented out": CSV.replace("\n3,", "\n#9,1,0,0,0,1\n%note\n3,"),
    "spreadsheet": "\ufeffSérie 2;;;;;;;;\r\n;;;;;;;;\r\n"
    + PARTS.assign(Label=LABELS).to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n"),
    "quoted decimal commas": PARTS.assign(y=LABELS).to_csv(decimal=","),
    "other columns": FRAME.assign(seed=7, note='a "b",\nc', error=[None, *LABELS[1:]]).to_csv(),
    "one other column": FRAME.rename(columns={"label": "energy"}).to_csv(),
    "arrays in cells": pd.DataFrame({"state": list(STATES), "label": LABELS}).to_csv(),
}


@pytest.mark.parametrize("style", WITHOUT_LABELS | WITH_LABELS)
def test_every_style_gives_the_clean_result(read, style):
    data = read((WITHOUT_LABELS | WITH_LABELS)[style])
    assert_allclose(data.states, STATES, atol=1e-5 if style == "matlab" else 1e-8)
    if style in WITH_LABELS:
        assert_allclose(data.labels, LABELS)
    else:
        assert data.labels is None


def test_files_that_numpy_and_qutip_write(tmp_path):
    np.savetxt(tmp_path / "a.txt", STATES, header="Seven states")
    np.savetxt(tmp_path / "b.txt.gz", STATES, delimiter=",")
    qutip.file_data_store(tmp_path / "c.dat", STATES, numformat="exp", sep=" ")
    for path in tmp_path.iterdir():
        assert_allclose(read_dataset(path).states, STATES, atol=1e-9)


def test_blocks_join_up_and_keep_their_line_numbers(read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 500)
    frame = pd.concat([FRAME] * 20, ignore_index=True)
    data = read(frame.assign(note="two\nlines").to_csv())
    assert_allclose(data.states, np.tile(STATES, (20, 1)))
    with pytest.raises(InputError, match="line 143, column '2'"):
        read(frame.to_csv() + "\n140,1,0,zero,0,1\n")


def test_plain_numbers_are_real_unless_told_otherwise(read):
    pairs = lines(str, ",", STATES.view(float))
    assert read(pairs).states.shape == (7, 8)
    assert "read as real amplitudes" in read(pairs).summary()
    with pytest.raises(InputError, match=r"3 qubits.*--qubits.*--complex-parts"):
        read(pairs, n_qubits=2)
    assert_allclose(read(pairs, complex_parts="pairs").states, STATES)
    blocks = lines(str, " ", np.column_stack([STATES.real, STATES.imag, LABELS]))
    data = read(blocks, complex_parts="blocks", n_qubits=2)
    assert_allclose(data.states, STATES)
    assert_allclose(data.labels, LABELS)


def test_columns_are_chosen_by_name_pattern_range_or_number(read):
    table = FRAME.add_prefix("a").assign(theta0=1.5, theta1=2.5, z=-LABELS).to_csv()
    with pytest.raises(InputError, match=r"several sets.*'a0', 'theta0'"):
        read(table)
    for states in ("a0:a3", "a[0-3]", ["a0", "A1", "a2", "a3"]):
        data = read(table, ["alabel", "z"], states=states)
        assert_allclose(data.states, STATES)
        assert_allclose(data.labels, np.column_stack([LABELS, -LABELS]))
    headless = table.partition("\n")[2]
    assert_allclose(read(headless, "9", states="2:5").labels, -LABELS)
    with pytest.raises(InputError, match=r"'energy' \(--labels\) is not a file.*'a0'"):
        read(table, "energy")


def test_features_are_normalised_only_on_request(read):
    features = np.array([[1, 2, 3, 4], [4, 0, 0, 3], [2, 2, 2, 2]])
    with pytest.raises(InputError, match="--normalize"):
        read(lines(str, ",", features))
    expected = features / np.linalg.norm(features, axis=1, keepdims=True)
    assert_allclose(read(lines(str, ",", features), normalize=True).states, expected)
    with pytest.raises(InputError, match="power of two"):  # The index does not make a fourth.
        read(pd.DataFrame(features[:, 1:]).to_csv(header=False), normalize=True)


def test_density_matrices_from_columns_named_rho(read):
    matrices = density_matrices(3, 2)
    table = pd.DataFrame(matrices.reshape(3, 4), columns=["rho00", "rho01", "rho10", "rho11"])
    assert_allclose(read(table.to_csv()).states, matrices)


@pytest.mark.parametrize("delimiter", ",\t ")
def test_class_names_stay_text(read, delimiter):
    data = read(FRAME.assign(label=CLASSES).to_csv(sep=delimiter, index=False))
    assert data.labels.tolist() == CLASSES
    assert "3 classes" in data.summary()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\n".join(map(str, LABELS)), LABELS),
        ("\n".join(map(str, LABELS)).replace(".", ","), LABELS),
        (",".join(map(str, LABELS)), LABELS),
        (pd.Series(LABELS).to_csv(), LABELS),
        ("z\n" + "0,5\n" * 7, [0.5] * 7),
        ("x,z\n" + "0,5\n" * 7, [[0, 5]] * 7),
        ("\n".join("0101101"), [0, 1, 0, 1, 1, 0, 1]),
        ("\n".join(CLASSES), CLASSES),
        (",".join(CLASSES), CLASSES),
        ("\n".join(["label", *CLASSES]), CLASSES),
        ("\n".join(["phase", *CLASSES]), CLASSES),
        ("\n".join("IXYZIII"), list("IXYZIII")),
    ],
)
def test_labels_from_their_own_file(read, tmp_path, content, expected):
    (tmp_path / "labels.txt").write_text(content)
    labels = read(FRAME.assign(label="n/a").to_csv(), str(tmp_path / "labels.txt")).labels
    assert labels.tolist() == list(expected)


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("classes", [["#1", "A", "#1"], ["#1", "#2", "#1"], ["%a", "#b", "c"]])
def test_a_class_may_start_like_a_comment(read, tmp_path, classes, delimiter):
    frame = FRAME[:3].assign(label=classes)[["label", 0, 1, 2, 3]]
    data = read("# Run 3\n" + frame.to_csv(index=False, sep=delimiter) + "# The end\n")
    assert_allclose(data.states, STATES[:3])
    assert data.labels.tolist() == classes
    (tmp_path / "labels.txt").write_text("\n".join(classes))
    assert read(FRAME[:3].to_csv(), tmp_path / "labels.txt").labels.tolist() == classes


@pytest.mark.parametrize("cells", ["100.00%;36.00%;-4%", "100,00 %;36,00\xa0%;-4 %"])
def test_percentages_are_numbers(read, cells):
    rows = "".join(f"1;0;{cell}\n" for cell in cells.split(";"))
    assert read("a0;a1;label\n" + rows).labels.tolist() == [1, 0.36, -0.04]


def test_one_state_as_columns_of_real_and_imaginary_parts(read):
    data = read(lines(str, " ", STATES[1].view(float).reshape(-1, 2)))
    assert_allclose(data.states, STATES[1:2])
    assert "Re and Im" in data.summary()


def test_a_bad_label_matters_only_if_it_is_read(read):
    table = FRAME.assign(label=[*LABELS[:6], None]).to_csv()
    with pytest.raises(InputError, match=r"line 8, column 'label'.*missing"):
        read(table)
    assert read(table, False).labels is None
    assert read(table, CLASSES).labels.tolist() == CLASSES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            lines(str, ",", STATES * [[1], [1], [3], [1], [1], [1], [1]]),
            "row 3.*norm 3.*--normalize",
        ),
        ('psi,y\n"[0.1+0.j 0.2+0.j ... 0.1+0.j]",1\n', "amplitudes are missing"),
        ("0.6,0.8\n-0.8,0.6\n", "in rows, or .*in columns"),
        ("0,1\n0.6,0.8\n0.6,-0.8\n", "header or the state"),
        ("0,5\n1,25\n", "decimal comma"),
        ("1/2,1/2,1/2,1/2\n1.,0.,0.,0.\n0.,1.,0.,0.\n", r"line 1.*N\[states\]"),
        ("n/a,n/a\n0.6,0.8\n1.0,0.0\n", "line 1.*missing"),
        ("1.0,0.0\n#N/A,0.8\n1.0,0.0\n", "line 2.*missing"),
        ("0.5,0.5\n" + "0.5,0.5,0.5,0.5\n" * 3, "line 1, must have 4 cells.*has 2"),
        (CSV + "7,1,0,0,0,1,1\n", "line 9, must have 6 cells"),
        ("a;b;y\n0,6;0,8;1,5\n0,6;0,8;1.234\n", "line 3.*decimal mark"),
        (PARTS.drop(columns="Im2").to_csv(), "'Re2' has no partner"),
        (FRAME.assign(target=1).to_csv(), "'label', 'target'.*--labels"),
        (FRAME.assign(label=[*CLASSES[:6], None]).to_csv(), r"labels\[6\].*name a class"),
        (CSV.encode("utf-16"), "UTF-8"),
        ("a0;a1;label\n1;0;ordonné\n".encode("cp1252"), "ordonn.*Save it as UTF-8"),
        (FRAME.assign(label=[f"{x:.3f} eV" for x in LABELS]).to_csv(), "have a unit"),
        ("label,a0,a1\nA,1,0\n#A,0,1\nB,0,1\n", "'#A', which may be a class or start a comment"),
        ("", "is empty"),
        ("\n\n# Nothing\n", "no rows"),
        ("just,some\nwords,here\n", "columns of amplitudes"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
