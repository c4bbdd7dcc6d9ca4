import json
from typing import Any


def chat_of(cell: str) -> list[dict[str, Any]] | None:
    return json.loads(cell) if cell.startswith('[{"') else None
