import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qexpress.inputs.labels import as_class_labels, as_labels, as_weights
from qexpress.support.errors import InputError


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0],
        [True, False],
        [[1], [0]],
        [1 + 1e-9j, 0],
        ["1", "0"],
        pd.Series([1, 0], dtype="Int8"),
    ],
)
def test_labels_become_a_float_vector(labels):
    assert_array_equal(as_labels(labels, 2), np.array([1.0, 0.0]), strict=True)


def test_several_outputs_keep_their_columns():
    assert as_labels(pd.DataFrame({"x": [1, 2, 3], "z": [4, 5, 6]}), 3).shape == (3, 2)


def test_classes_keep_their_type():
    assert as_class_labels(pd.Series(["a", "b"], dtype="category"), 2).tolist() == ["a", "b"]
    assert as_class_labels([[3], [1]], 2).dtype.kind == "i"


def test_one_hot_rows_are_numbered_classes():
    assert as_class_labels(np.eye(3)[[2, 0, 1, 2]], 4).tolist() == [2, 0, 1, 2]


def test_weights_sum_to_one():
    assert_allclose(as_weights([1, 3], 2), [0.25, 0.75])
    for equal in (None, 5, [1e308, 1e308]):
        assert_allclose(as_weights(equal, 2), [0.5, 0.5])


@pytest.mark.parametrize(
    ("check", "values", "message"),
    [
        (as_labels, None, "received None"),
        (as_labels, [1, 2, 3], "3 rows.*2 states"),
        (as_labels, [[1, 2]], "Transpose"),
        (as_labels, [1, np.nan], r"labels\[1\].*NaN"),
        (as_labels, [1, None], r"labels\[1\]"),
        (as_labels, [1, 0.5j], r"labels\[1\].*must be real"),
        (as_labels, ["up", "down"], "'up'.*QNNClassifier"),
        (as_labels, np.ones((2, 2, 2)), "n_outputs"),
        (as_class_labels, ["a", np.nan], r"labels\[1\].*name a class"),
        (as_class_labels, pd.Series(["a", pd.NA], dtype="string"), "name a class"),
        (as_class_labels, np.array(["a", 1], object), "one sortable type"),
        (as_class_labels, np.ones((2, 2)), "one-hot"),
        (as_weights, [1, -1], r"sample_weight\[1\].*negative"),
        (as_weights, [0, 0], "zero"),
    ],
)
def test_bad_values_are_refused_with_the_cause(check, values, message):
    with pytest.raises(InputError, match=message):
        check(values, 2)
