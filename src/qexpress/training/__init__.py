"""Objectives, optimizers and the search for few CNOTs."""
