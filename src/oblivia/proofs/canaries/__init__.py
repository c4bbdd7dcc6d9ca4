"""Canaries: rows with a private trigger, whose effect on a model shows whether it still holds them."""
