"""Causal language models: their rows, adapters, training, routing and approximate forgetting."""
