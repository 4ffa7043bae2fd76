"""Run circuits forward and backward: 4x4 matrices on wire pairs, acting on a block of columns."""
