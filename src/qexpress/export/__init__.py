"""Circuits out to other frameworks, and what they give with shots and under noise."""
