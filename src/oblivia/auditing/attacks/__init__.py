"""Baselines: membership attacks that score each row, turned into a forgetting rate."""
