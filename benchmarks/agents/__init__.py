"""Agents: regret, the cost of an erasure, the theory, and speed."""
