"""A cell that holds a list of chat messages: the forms in which it comes, and the one in which it is kept."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from oblivia.core.errors import listing
from oblivia.tables.limits import MAX_NESTING
from oblivia.tables.raw.decoding import LINE_END

Message = dict[str, Any]

ASSISTANT = "assistant"
_SHAREGPT_ROLES = {"human": "user", "observation": "tool"} | dict.fromkeys(
    ("gpt", "chatgpt", "bing", "bard", "model"), ASSISTANT
)
_TEXT_PARTS = ("text", "input_text", "output_text")
_MEDIA = ("image", "images", "image_url", "audio", "audios", "video", "videos", "files", "attachments")
_STRUCTURE = ("role", "type", "id", "tool_call_id")
"""Keys whose values nobody wrote."""
_OPENING = re.compile(r"""\[\s*\{\s*["']""")
_KEY = re.compile(r"""["'](role|content|from|value)["']\s*:""")
_KEY_PAIRS = ({"role", "content"}, {"from", "value"})


class UnfitChatError(Exception):
    """Its text finishes a sentence that starts with the cell's place."""


def chat_of(cell: str) -> list[Message] | None:
    """The messages of a stored cell, each with a `role` and a `content` that are text, if it is a chat."""
    messages = json_in(cell) if cell.startswith('[{"') else None
    if isinstance(messages, list) and all(
        isinstance(one, dict) and isinstance(one.get("role"), str) and isinstance(one.get("content"), str)
        for one in messages
    ):
        return messages
    return None


def passages_of(cell: str) -> list[str]:
    """What a stored cell says. For a chat that is its contents, its speakers' names and its tools' values."""
    return [cell] if (messages := chat_of(cell)) is None else list(_values(messages))


def read_chat(cell: str) -> list[Message] | None:
    """The messages of a cell as a source has it, in their stored form. None if it is not meant as a chat."""
    if not _OPENING.match(cell):
        return None
    if (given := json_in(cell) or _literal(cell)) is None:
        if any(pair <= set(_KEY.findall(cell)) for pair in _KEY_PAIRS):
            raise UnfitChatError("starts like a list of chat messages, but is not valid JSON. Mend it.")
        return None
    if not isinstance(given, list) or not any(
        isinstance(one, dict) and any(pair <= set(one) for pair in _KEY_PAIRS) for one in given
    ):
        return None
    return [_message(_plain(one, MAX_NESTING), number) for number, one in enumerate(given, 1)]


def chat_text(messages: list[Message]) -> str:
    return json.dumps(messages, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def json_in(text: str) -> Any:
    """None if it is no JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return None


def _literal(text: str) -> Any:
    """pandas writes a list into CSV as Python prints it."""
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.literal_eval(text)
    return None


def _plain(value: Any, depth: int) -> Any:
    """The same for every source. Parquet gives each record the keys of all, and 1.0 for a 1 among floats."""
    if not depth:
        raise UnfitChatError(f"has more than the limit of {MAX_NESTING} levels of nesting. Flatten it.")
    if isinstance(value, dict):
        pairs = ((_plain(str(key), depth), _plain(one, depth - 1)) for key, one in value.items())
        return {key: one for key, one in pairs if one is not None}
    if isinstance(value, list | tuple):
        return [_plain(one, depth - 1) for one in value]
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() else value
    if isinstance(value, str):  # An escape can spell half a character, which no tokenizer takes.
        return LINE_END.sub("\n", value).encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, int):
        return value
    raise UnfitChatError(f"has a chat that holds a value of the type {type(value).__name__}. Give text.")


def _message(given: Any, number: int) -> Message:
    whose = f"has a chat whose message {number}"
    message = given if isinstance(given, dict) else {}
    sharegpt = "role" not in message
    role = message.pop("from" if sharegpt else "role", None)
    if not isinstance(role, str) or not (role := role.strip().lower()):
        raise UnfitChatError(f"{whose} has no role. Give each message a role and a content.")
    content = message.pop("value" if sharegpt and "content" not in message else "content", None)
    if content is None and not (message.get("tool_calls") or message.get("function_call")):
        raise UnfitChatError(f"{whose} has no content. Fill it in, or remove the message.")
    if media := [key for key in _MEDIA if message.get(key)]:
        raise _no_text(whose, media[0])
    parts = [] if content is None else content if isinstance(content, list) else [content]
    return message | {
        "role": _SHAREGPT_ROLES.get(role, role) if sharegpt else role,
        "content": "\n".join(_part(part, whose) for part in parts),
    }


def _part(part: Any, whose: str) -> str:
    if isinstance(part, str):
        return part
    if not isinstance(part, dict):
        raise UnfitChatError(f"{whose} has a content that is no text. Put it in quotes.")
    kind = part.get("type", "text" if "text" in part else next(iter(part), "nothing"))
    if kind not in _TEXT_PARTS or not isinstance(text := part.get("text"), str):
        raise _no_text(whose, str(kind))
    return text


def _no_text(whose: str, kind: str) -> UnfitChatError:
    return UnfitChatError(f"{whose} holds {listing([kind])}, and only text can be read. Take that out.")


def _values(messages: list[Message]) -> Iterator[str]:
    """A tool's arguments and results are often JSON within a text, whose escapes would hide a word."""
    waiting: list[tuple[str, Any]] = [("messages", messages)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            skipped = _STRUCTURE if key in ("messages", "tool_calls") else ()
            waiting += [pair for pair in value.items() if pair[0] not in skipped]
        elif isinstance(value, list):
            waiting += [(key, one) for one in value]
        elif value is not None:
            if inside := str(value).startswith(("{", "[")) and json_in(value):
                waiting.append(("", inside))
            if not (inside and key == "arguments"):
                yield str(value)
