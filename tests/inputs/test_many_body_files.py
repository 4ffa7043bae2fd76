from itertools import product

import h5py
import numpy as np
import pytest
import tenpy
from chains import close, random_mps, tenpy_state, tenpy_strings, vectors
from tenpy.tools.hdf5_io import Hdf5Saver, save_to_hdf5

import qexpress as qx
from qexpress.targets import Observable

RNG = np.random.default_rng(0)
BITS, RECIPES = RNG.integers(2, size=(3, 8, 4)), RNG.integers(3, size=(3, 8, 4))


def save_tenpy(path, contents):
    with h5py.File(path, "w") as file:
        save_to_hdf5(file, contents)
    return path


def all_up(bc="finite", n_qubits=2):
    sites = [tenpy.SpinHalfSite()] * n_qubits
    return tenpy.MPS.from_product_state(sites, ["up"] * n_qubits, bc, unit_cell_width=n_qubits)


def write_itensor(parent, name, state, *, store="storage", blocks=False, pairs=False, ring=False):
    """Follows the page "HDF5 File Formats" of ITensor's manual."""

    def group(within, name, kind, **datasets):
        made = within.create_group(name)
        made.attrs.update(type=np.bytes_(kind), version=1)
        made.update(datasets)
        return made

    n = state.n_qubits
    chain = group(parent, name, "MPS", length=n, llim=0, rlim=n + 1)
    for site, tensor in enumerate(state.tensors):
        ids = [2**63 + site, 7000 + site, 2**63 + (site + 1) % n]
        if ring:
            tensor = np.ones((2, 2, 2))
        axes = [axis for axis in np.roll([2, 0, 1], site) if tensor.shape[axis] > 1]
        array = np.moveaxis(tensor, axes, range(len(axes))).squeeze()
        itensor = group(chain, f"MPS[{site + 1}]", "ITensor")
        indices = group(itensor, "inds", "IndexSet", length=len(axes))
        for k, (axis, dim) in enumerate(zip(axes, array.shape, strict=True)):
            fields = {"id": np.uint64(ids[axis]), "dim": dim, "dir": 1, "plev": 0}
            index = group(indices, f"index_{k + 1}", "Index", **fields)
            if blocks:
                group(index, "space", "QNBlocks", length=2, dims=[1, dim - 1])
        data, more = array.ravel("F"), {}
        if blocks:
            data, more = np.zeros(0), {"ndims": array.ndim, "offsets": []}
            for numbers in product((2, 1), repeat=array.ndim):
                more["offsets"] += [*numbers, len(data)]
                block = array[tuple(slice(1) if k == 1 else slice(1, None) for k in numbers)]
                data = np.append(data, block.ravel("F"))
        data = data.view(float).reshape(-1, 2) if pairs else data
        kind = "BlockSparse{ComplexF64}" if blocks else "Dense{ComplexF64}"
        storage = group(itensor, store, kind, data=data, **more)
        if pairs:
            storage["data"].attrs["__complex__"] = "1"


@pytest.mark.parametrize(("conserve", "legs"), [(None, "blocks"), ("Sz", "compact")])
def test_tenpy_files_give_tenpys_values(tmp_path, conserve, legs):
    psi = tenpy_state(tenpy.SpinHalfSite(conserve))
    psi.convert_form(["A", "A", "C", "B", "G", "B"])
    with h5py.File(tmp_path / "psi.h5", "w") as file:
        Hdf5Saver(file, {"LegCharge": legs}).save({"psi": psi, "resume_data": {"psi": psi}})
    states = qx.read_dataset(tmp_path / "psi.h5").states
    for string, expected in tenpy_strings(psi).items():
        assert close(Observable(string)(states), [expected])


def test_a_list_of_states_with_labels(tmp_path):
    states = [all_up(), all_up(n_qubits=3)]
    path = save_tenpy(tmp_path / "a.h5", {"psi": states, "labels": ["a", "b"], "h": [0.5, 2.0]})
    assert qx.read_dataset(path).summary() == (
        "2 matrix product states of 2 to 3 qubits, with bonds up to 1; 2 classes: 'a', 'b'."
    )
    assert qx.read_dataset(path, "h").labels.tolist() == [0.5, 2.0]
    with pytest.raises(qx.InputError, match="states of 2 qubits; one has 3"):
        qx.read_dataset(path, n_qubits=2)
    with pytest.raises(qx.InputError, match="Leave out qubit_order"):
        qx.read_dataset(path, qubit_order="little")


def test_what_a_tenpy_file_names_is_not_imported(tmp_path):
    path = save_tenpy(tmp_path / "a.h5", {"psi": all_up()})
    with h5py.File(path, "r+") as file:
        file["psi/sites/0"].attrs["module"] = "a_module_of_the_users_own"
    assert close(qx.targets.Magnetization(2)(qx.read_dataset(path).states), [1.0])


def test_states_of_several_names_need_a_choice(tmp_path):
    path = save_tenpy(tmp_path / "a.h5", {"start": all_up(), "end": all_up("infinite")})
    with pytest.raises(qx.InputError, match="several names"):
        qx.read_dataset(path)
    assert qx.read_dataset(path, states="start").n_qubits == 2
    with pytest.raises(qx.InputError, match=r"end: .*bc='infinite'"):
        qx.read_dataset(path, states="end")


@pytest.mark.parametrize("options", [{}, {"blocks": True}, {"store": "store", "pairs": True}])
def test_itensor_files(tmp_path, options):
    states = {name: random_mps(5, seed=k) for k, name in enumerate(["psi_2", "psi_10"])}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, state in states.items():
            write_itensor(file, name, state, **options)
    assert close(vectors(qx.read_dataset(tmp_path / "a.h5").states), vectors(states.values()))


def test_an_itensor_ring_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        write_itensor(file, "psi", random_mps(4), ring=True)
    with pytest.raises(qx.InputError, match="periodic"):
        qx.read_dataset(tmp_path / "a.h5")


def test_a_folder_of_states(tmp_path):
    for name, n_qubits in [("b/run1.h5", 4), ("a/run10.h5", 3), ("a/run9.h5", 2)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with h5py.File(tmp_path / name, "w") as file:
            write_itensor(file, "psi", random_mps(n_qubits))
            file["h"] = n_qubits / 2
    dataset = qx.read_dataset(tmp_path)
    assert [state.n_qubits for state in dataset.states] == [2, 3, 4]
    assert dataset.labels.tolist() == ["a", "a", "b"]
    assert qx.read_dataset(tmp_path, "h").labels.tolist() == [1, 1.5, 2]


def test_shadows_from_npz(tmp_path):
    np.savez(tmp_path / "a.npz", bits=BITS, recipes=RECIPES, labels=[1, 2, 3])
    dataset = qx.read_dataset(tmp_path / "a.npz", qubit_order="little")
    assert np.array_equal(dataset.states.recipes, RECIPES[..., ::-1])
    assert dataset.summary().startswith("3 records of 8 snapshots of 4 qubits; qubit order little")
    assert dataset.labels.tolist() == [1, 2, 3]


def test_amplitudes_beside_a_record_are_still_read(tmp_path):
    np.savez(tmp_path / "a.npz", bits=BITS, recipes=RECIPES, states=np.eye(16)[:3])
    assert qx.read_dataset(tmp_path / "a.npz").states.shape == (3, 16)


def join(values, delimiter=""):
    return delimiter.join(map(str, values))


NAMES = join([f"{kind}_{k}" for kind in ("bit", "recipe") for k in range(4)], ",")
STYLES = {
    "signs": ("4", lambda k, b, r, p: join(map("{} {}".format, p, 1 - 2 * b), " ")),
    "words": ("basis,outcome", lambda k, b, r, p: f"{join(p)},{join(b)}"),
    "numbered": ("Run 7\n", lambda k, b, r, p: f"{k + 1};{join(p, ';').lower()};{join(b, ';')};"),
    "pandas": (f",{NAMES}", lambda k, b, r, p: f"{k},{join(b, ',')},{join(r, ',')}"),
    "reordered": (
        join(NAMES.split(",")[::-1], "\t"),
        lambda k, b, r, p: join([*b, *p][::-1], "\t"),
    ),
    "unnamed": (",0,1,2,3,4,5,6,7", lambda k, b, r, p: join([k, *p, *b], ",")),
    "savetxt": (f"# {NAMES}", lambda k, b, r, p: join([f"{x:.3e}" for x in (*b, *r)], ",")),
}


def write_tables(folder, style):
    top, write_row = STYLES[style]
    for state, record in enumerate(zip(BITS, RECIPES, strict=True)):
        rows = enumerate(zip(*record, strict=True))
        lines = [write_row(k, b, r, ["XYZ"[x] for x in r]) for k, (b, r) in rows]
        (folder / f"state{state + 9}.txt").write_text("\n".join([top, *lines]))


@pytest.mark.parametrize("style", STYLES)
def test_shadows_from_tables(tmp_path, style):
    write_tables(tmp_path, style)
    (tmp_path / "labels.csv").write_text("file,label\nstate11.txt,3\nstate9.txt,1\nstate10.txt,2\n")
    dataset = qx.read_dataset(tmp_path, tmp_path / "labels.csv")
    assert np.array_equal(dataset.states.bits, BITS)
    assert np.array_equal(dataset.states.recipes, RECIPES)
    assert dataset.labels.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X 1 Y 1 Z 1 X 1\n" * 7, "must have 8 snapshots of 4 qubits"),
        ("X 1 Y 1 Z 1 X 0\n" * 8, "has the outcome 0"),
        ("X 1 Y 1 Z 1 X 2\n" * 8, "line 1, has '2' for qubit 3"),
        ("X 1 Y 1\nX 1 W 1\n", "line 2, has 'W' for qubit 1"),
        ("X 1 Y 1\nX 1 Y\n", "line 2, has 3 cells"),
        ("XYZ,101\nXYZ,11\n", "line 2, has 3 bases and 2 outcomes.*leading zeros"),
        ("basis,outcome\nQQ,10\nXX,10\n", "line 2, has 'Q' for qubit 0"),
        ("?Y,10\nXX,10\n", "line 1, has 0 bases"),
        ("0 1 2 1\n", "need columns named"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    write_tables(tmp_path, "signs")
    (tmp_path / "state12.txt").write_text(text)
    with pytest.raises(qx.InputError, match=message):
        qx.read_dataset(tmp_path)
