"""Ids in free text, such as a ticket or a reason: what counts as one, and striking it in any spelling."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from urllib.parse import unquote

from oblivia.people.phrases import words_in
from oblivia.people.twins import fold, loose_forms

STRUCK = "[id]"

DISTINCTIVE_LENGTH = 5
"""A shorter id counts only where it stands alone, or 114 would ruin the ticket DSR-114."""
SHORTEST_LENGTH = 3
"""A shorter id counts only in its owner's own text, or 17 would ruin everyone's "Article 17"."""

_LONGEST_SPAN, _MOST_WORDS = 128, 4
_UNMISTAKABLE_DIGITS = 7
# Chinese, Japanese and Korean put no spaces round a name, so each of their characters is a token.
_TOKEN = r"\d+|[A-Z]*[^\W\d_A-Z\u3040-\u9fff\uac00-\ud7af]+|[A-Z]+|\S"  # Slow to compile.
_JOINED_BEFORE = re.compile(r"[A-Za-z0-9][-/._]?\Z")
_JOINED_AFTER = re.compile(r"[-/._]?[A-Za-z0-9]")

Test = Callable[[str], bool]


def mentioned(people: Iterable[str], text: str) -> list[str]:
    """Those whom `text` may mention. It is quick, and misses none."""
    squashed = _squashed(text) + _squashed(unquote(text)) * ("%" in text)
    return [person for person in people if _squashed(loose_forms(person)[0]) in squashed]


def is_telling(spelling: str) -> bool:
    """Whether an id would seldom stand by chance in other people's prose, as a year or a price does."""
    letters = "".join(words_in(spelling))
    if letters.isdigit():
        return len(letters.lstrip("0")) >= DISTINCTIVE_LENGTH or len(letters) >= _UNMISTAKABLE_DIGITS
    # Two characters are a whole name in Chinese.
    return len(letters) >= SHORTEST_LENGTH - (not letters.isascii() and len(words_in(spelling)) > 1)


def without_ids(text: str, people: Collection[str], *, own: bool = False) -> str:
    """`own` says that the text is about these very people, so even the shortest id is likely theirs."""
    return _also_in_links(text, lambda text: _without_ids(text, people, own=own))


def without_recognised(text: str, is_id: Test, is_loose_form: Test) -> str:
    """For ids that are known only by their hashes, against which each run of tokens is tested."""
    return _also_in_links(text, lambda text: _without_recognised(text, is_id, is_loose_form))


def _also_in_links(text: str, strike: Callable[[str], str]) -> str:
    """A link spells an address as anna%40example.com. It is left decoded only if it held an id."""
    text = strike(text)
    plain = unquote(text)
    return struck if plain != text and (struck := strike(plain)) != plain else text


def _without_ids(text: str, people: Collection[str], *, own: bool) -> str:
    if not (people := set(mentioned(people, text))):
        return text
    forms = {form for person in people for form in loose_forms(person)}
    text = _without_recognised(text, people.__contains__, forms.__contains__, own=own)
    # A long id counts even in the middle of a word.
    for person in sorted(people, key=len, reverse=True):
        if len(person) >= (_UNMISTAKABLE_DIGITS if person.isdigit() else DISTINCTIVE_LENGTH):
            text = re.sub(re.escape(person), STRUCK, text, flags=re.IGNORECASE)
    return text


def _without_recognised(text: str, is_id: Test, is_loose_form: Test, *, own: bool = False) -> str:
    def counts(start: int, end: int) -> bool:
        span = text[start:end]
        length = (
            len(span) if is_id(span) else max(map(len, filter(is_loose_form, loose_forms(span))), default=0)
        )
        if length >= DISTINCTIVE_LENGTH or not length:
            return bool(length)
        before, after = text[max(0, start - 2) : start], text[end : end + 2]
        if own:
            return not (before[-1:].isalnum() or after[:1].isalnum())
        return length >= SHORTEST_LENGTH and not (_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after))

    pieces, done = [], 0
    for start, end in _spans(text):
        if end > done and counts(start, end):
            pieces += [text[done:start], STRUCK] if start >= done else []
            done = end
    return "".join([*pieces, text[done:]])


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Every run of tokens that could be an id. Each stretch between earlier strikes is taken by itself."""
    offset = 0
    for stretch in text.split(STRUCK):
        tokens = [token.span() for token in re.finditer(_TOKEN, stretch)]
        for first, (start, _) in enumerate(tokens):
            words, last = 1, start
            for begin, end in tokens[first : first + _LONGEST_SPAN]:
                words, last = words + (begin > last), end
                if words > _MOST_WORDS or (words > 1 and end - start > _LONGEST_SPAN):
                    break
                # A full stop after a number ends the sentence, and is no empty fraction.
                if stretch[end - 1] not in ".,":
                    yield offset + start, offset + end
        offset += len(stretch) + len(STRUCK)


def _squashed(text: str) -> str:
    return re.sub(r"[\W_]+", "", fold(text))
