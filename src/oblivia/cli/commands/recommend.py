"""`recommend`."""

from typing import Annotated

from cyclopts import Parameter

import oblivia
from oblivia.cli.options import ItemCount, Json, WorkspacePath
from oblivia.cli.output import columns, emit


def recommend(
    *,
    workspace: WorkspacePath,
    person: str | None = None,
    items: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    k: ItemCount = None,
    json: Json = False,
) -> None:
    """Print the best items for a person or a basket, without those that it has, and their scores.

    ```
    oblivia recommend -w ws --items 22423 85123A -k 5
    ```

    Args:
        person: The id of someone whose rows the workspace holds.
        items: The ids of the items in a basket.
    """
    found = oblivia.Workspace(workspace).recommend(items, person=person, k=k)
    lines = columns((item, f"{score:.4f}") for item, score in zip(found.items, found.scores, strict=True))
    emit(found, lines or "The model has no item to add to those.", json=json)
