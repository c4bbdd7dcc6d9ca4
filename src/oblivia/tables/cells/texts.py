"""The cells under `--text` and `--prompt`, which a model reads as they were written."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, listing
from oblivia.tables.arrow.arrays import keep, replace, strings, to_numpy, whole
from oblivia.tables.cells.chats import ASSISTANT, Message, UnfitChatError, chat_text, json_in, read_chat
from oblivia.tables.schema import Schema


def stored_texts(
    cells: Mapping[str, pa.Array], schema: Schema, nested: Collection[str], place: Callable[[int], str]
) -> dict[str, pa.Array]:
    """A batch's text and prompt under their stored names, with one kind of line end and one form of chat.

    Args:
        nested: The columns in which the source has lists or records, and not only text that looks like them.
    """
    stored: dict[str, pa.Array] = {}
    for name in schema.texts:
        texts = whole(cells[schema.cell(name)])
        for line_end in ("\r\n", "\r"):
            texts = pc.replace_substring(texts, line_end, "\n")
        if name == schema.text and not (filled := to_numpy(pc.binary_length(texts))).all():
            raise InputError(
                f"{place(int(filled.argmin()))} has no text under {name!r}. Fill it in, or remove the row."
            )
        likely = to_numpy(pc.starts_with(texts, "[")) | to_numpy(pc.starts_with(texts, "{"))
        prompts, written = stored.get(schema.cell(schema.prompt or "")), []
        for row, cell in zip(np.flatnonzero(likely).tolist(), keep(texts, likely).to_pylist(), strict=True):
            try:
                if (chat := read_chat(cell)) is not None:
                    _check_chat(chat, name, schema, prompted=bool(prompts and prompts[row].as_py()))
                elif name in nested and json_in(cell) is not None:
                    raise UnfitChatError(
                        "has a list or a record that is no chat. Give text, or a list of messages that each "
                        "have a role and a content."
                    )
            except UnfitChatError as cause:
                raise InputError(f"{place(row)}, under {name!r}, {cause}") from None
            written.append(cell if chat is None else chat_text(chat))
        stored[schema.cell(name)] = replace(texts, likely, strings(written)) if written else texts
    return stored


def _check_chat(chat: list[Message], name: str, schema: Schema, *, prompted: bool) -> None:
    if schema.task != "language":
        return
    if name == schema.prompt or prompted:
        raise UnfitChatError(
            "has a chat, and a chat goes with no --prompt. Give each conversation whole, under --text."
        )
    answers = [one for one in chat if one["role"] == ASSISTANT]
    if not answers:
        roles = listing(dict.fromkeys(one["role"] for one in chat))
        raise UnfitChatError(
            f"has a chat with no message of the role {ASSISTANT!r}, only of {roles}, so there is nothing to "
            "learn. Add the answer, or remove the row."
        )
    if not any(
        one["content"].strip() or one.get("tool_calls") or one.get("function_call") for one in answers
    ):
        raise UnfitChatError("has a chat in which the assistant says nothing. Fill it in, or remove the row.")
    if chat[0]["role"] == ASSISTANT:
        raise UnfitChatError(
            "has a chat that starts with the assistant's message. Put the message that it answers before it."
        )
