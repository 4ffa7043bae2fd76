"""The estimators, their automatic choices, `diagnose`, `compress` and the model file."""
