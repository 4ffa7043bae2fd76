"""A user's own parametrised circuit: read from its framework, and run on the engine."""
