"""The one selection behind `fit`, `diagnose` and `explain`. It starts in `steps.py`."""
