"""What counts as zero. Losses are relative to the labels' variance."""

VERDICT_LOSS = 1e-8
"""A floor of at most this is "expressible", unless the user sets another `tol`."""

EXACT_LOSS = 1e-12
"""Errors below this are all equally exact, so no choice rests on their differences."""

ROUNDING_LOSS = 1e-24
"""What rounding leaves of an exact fit. Training and the floors' solvers stop there."""

ROUNDING = 1e-14
"""The relative error of a computed number. A singular value below this is zero."""

GRAM_RESOLUTION = 1e-13
"""An eigenvalue of a Gram matrix below this is lost in rounding. It need not be zero."""
