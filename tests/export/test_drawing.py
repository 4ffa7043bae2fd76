import matplotlib
import pytest
import twin
from matplotlib import pyplot

from qexpress.circuits.architecture import Architecture
from qexpress.export.drawing import draw
from qexpress.support.errors import InputError, TooLargeError

SMALL = twin.NETWORKS["one wire"]


def test_text_labels_each_wire_by_its_input():
    text = draw(twin.NETWORKS["compressed"])
    places = [text.index(label) for label in ("r0_q1", "r1_q1", "r1_q0", "anc0", "r0_q0")]
    assert places == sorted(places)
    assert text.count("■") == 4
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml")])
def test_a_picture_leaves_no_global_state(tmp_path, name, start):
    figures, settings = pyplot.get_fignums(), matplotlib.rcParams.copy()
    assert draw(SMALL, tmp_path / name) == draw(SMALL)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert pyplot.get_fignums() == figures
    assert dict.items(matplotlib.rcParams) == dict.items(settings)


def test_a_refused_picture_writes_nothing(tmp_path):
    with pytest.raises(InputError, match=r"suffix of .*circuit"):
        draw(SMALL, tmp_path / "circuit.txt")
    deep = twin.network(Architecture(40, 1, 0), [(0, 1)] * 60, [0])
    with pytest.raises(TooLargeError, match="Compress the model"):
        draw(deep, tmp_path / "circuit.png")
    assert not list(tmp_path.iterdir())
