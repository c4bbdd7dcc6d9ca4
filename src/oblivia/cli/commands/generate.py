"""`generate`."""

from typing import Annotated

from cyclopts import Parameter

import oblivia
from oblivia.cli.options import Device, Json, Seed, WorkspacePath
from oblivia.cli.output import emit
from oblivia.language.recipes import MAX_TOKENS


def generate(
    *,
    workspace: WorkspacePath,
    prompt: Annotated[str, Parameter(allow_leading_hyphen=True)],
    max_tokens: int = MAX_TOKENS,
    temperature: float = 0.0,
    seed: Seed = 0,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Print what a language model writes after a prompt.

    ```
    oblivia generate -w ws --prompt "How do I reset my password?"
    ```

    Args:
        prompt: A question, or the start of a text.
        max_tokens: The most tokens to write.
        temperature: 0 takes the likeliest token each time. Above 0, tokens are drawn at random.
    """
    model = oblivia.Workspace(workspace, device=device).classifier()
    text = model.generate(prompt, max_tokens=max_tokens, temperature=temperature, seed=seed)
    emit({"text": text, "model_sha256": model.model_sha256}, text, json=json)
