"""What a model can be asked to predict. It is apart from `targets`, so that `--help` needs no NumPy."""

from typing import Literal

Task = Literal["classification", "regression", "recommendation", "language", "none"]
