"""Learn properties of quantum states, and prove what each architecture can reach."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
