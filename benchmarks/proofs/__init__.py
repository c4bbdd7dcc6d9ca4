"""Proofs of retraining: how the classic verifiers are fooled, and what the committed schedule costs."""
