"""What is learned from: generators of pure and mixed states."""

from qexpress.states.ensembles import haar, mixed, product, real

__all__ = ["haar", "mixed", "product", "real"]
