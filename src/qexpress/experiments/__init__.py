"""The paper's figure, example data sets, and sweeps."""
