"""Batches of states that answer questions, whether stored as arrays, tensors or measured bits."""
