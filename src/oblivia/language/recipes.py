"""How a language model is fine-tuned and asked, unless the user says otherwise. It needs no torch."""

from oblivia.networks.recipe import Recipe

MAX_TOKENS = 128
"""How much `generate` writes at most."""


def usual_text_recipe(*, whole: bool = False) -> Recipe:
    """`whole` is for a full fine-tune, whose weights need far smaller steps than an adapter's."""
    return Recipe(epochs=3.0, learning_rate=5e-5 if whole else 1e-3, batch_size=8)
