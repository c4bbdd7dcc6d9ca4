"""Twins: different ids that agree loosely.

They are never merged, since 007 and 7 can be two people, and never ignored, since they can be one.
"""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from oblivia.core.errors import listing
from oblivia.people.characters import Translation
from oblivia.people.ids import ONE_OR_A_THOUSAND, as_uuid, canonical

LONGEST_PADDED_ID = 20
USUAL_SCALES = (2, 3, 4, 6, 9, 10, 18)
"""The numbers of places that decimal columns most often have."""

Near = Callable[[Collection[str]], Mapping[str, set[str]]]
"""For each id, the held ones that are loosely equal to it."""

# Letters and marks that show nothing, though Unicode counts them neither as controls nor as formats.
_UNSEEN = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_TYPESET = str.maketrans("‘’“”‐–—−", "''\"\"----")
_GUARDED = re.compile(r"""=?"(.+)"|'(.+?)'?""")
_ZERO_FRACTION = re.compile(r"([^.]*[0-9])\.0*|([^,]*[0-9]),0*")
_THOUSANDS_MARK = re.compile(r"(?<=[0-9])(?:[,.'_ ](?=[0-9]{3})|,(?=[0-9]{2},))")
_MOMENT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9]{2}:[0-9]{2}):([0-9.]+)(?:z|\+00:?00)?")
_ADDRESSED = re.compile(r"<([^<>]+)>")
_WRAPPED = re.compile(r"""[\[({`'"]*(?:(?i:mailto:|tel:|id[:=])|b['"]|#|0[xX]|\\x)?(.+?)[\])}`'".,;:]*""")
_MOST_CAPITALS, _MOST_PIECES, _LONGEST_PIECE = 4, 50, 256


def fold(text: str) -> str:
    """Text without its case, its Unicode form, its unseen characters and its runs of spaces."""
    if not (text.isascii() and text.isprintable()):
        # Through the upper case, which is the same for a Turkish ı and an i.
        text = unicodedata.normalize("NFKD", text).upper().casefold().replace("i\u0307", "i")
        text = text.translate(_SEEN)
        text = unicodedata.normalize("NFKC", text).translate(_TYPESET)
    return " ".join(text.lower().split())


def loose_forms(person: str) -> tuple[str, ...]:
    """Twins share one of these. There are two only for an id such as 7.000, which may be 7 or 7000."""
    if person.isascii() and person.isalnum():
        return (person.lower().lstrip("0"),)
    text = fold(person)
    if guarded := _GUARDED.fullmatch(text):
        text = (guarded[1] or guarded[2]).strip()
    if identifier := as_uuid(text):
        return (identifier.replace("-", "").lstrip("0"),)
    if moment := _MOMENT.fullmatch(text):
        return (f"{moment[1]} {moment[2]}:{canonical(moment[3], 'decimal')}".removesuffix(" 00:00:00"),)
    text = canonical(text.removeprefix("+"), "decimal")
    fraction = _ZERO_FRACTION.fullmatch(text)
    whole = fraction[1] or fraction[2] if fraction else text
    readings = (whole, text) if ONE_OR_A_THOUSAND.fullmatch(text) else (whole,)
    return tuple(_THOUSANDS_MARK.sub("", reading).lstrip("0") for reading in readings)


def family(person: str) -> str:
    """The same for an id and all its twins, so that they can be stored together."""
    return loose_forms(person)[0].rstrip("0")


def near(people: Iterable[str], held: Iterable[str]) -> dict[str, set[str]]:
    """For each of `people`, the held ids that are theirs or are twins of it."""
    found: dict[str, set[str]] = {person: set() for person in people}
    asking = defaultdict(list)
    for person in found:
        for form in loose_forms(person):
            asking[form].append(person)
    for other in held:
        for form in loose_forms(other):
            for person in asking.get(form, ()):
                found[person].add(other)
    return found


def look_up(near: Near, people: Collection[str]) -> dict[str, set[str]]:
    """`near`, for a request. What was pasted, such as `Jo <jo@example.com>`, may hold an id or several."""
    found = dict(near(people))
    pieces = {person: _pieces(person) for person, close in found.items() if not close}
    if inside := {piece for some in pieces.values() for piece in some}:
        held = near(inside)
        found |= {person: {one for piece in some for one in held[piece]} for person, some in pieces.items()}
    return found


def explain_twins(person: str, twins: Collection[str]) -> str:
    """A sentence on how an id may have come to differ from the held ones."""
    twin = min(twins)
    if not near([person], [twin])[person]:
        return (
            f"{person!r} seems to hold {listing(sorted(twins))}. Give each id by itself, with no other text."
        )
    if twin.lstrip("0") == person.lstrip("0"):
        return f"There is {twin!r}: a spreadsheet may have dropped the leading zeros of one."
    # Where the two look alike, only their code points tell them apart.
    shown = ascii(twin) if not (twin + person).isascii() and twin.lower() != person.lower() else repr(twin)
    return f"There is {shown}, and ids must match to the letter."


def usual_twins(person: str) -> Iterator[str]:
    """How people and programs most often respell an id. A pseudonym can be tested only against guesses."""
    plain = loose_forms(person)[-1] or "0"
    if plain.isascii() and plain.isdigit() and len(plain) <= LONGEST_PADDED_ID:
        grouped = f"{int(plain):,}"
        yield from (plain.zfill(length) for length in range(len(plain), LONGEST_PADDED_ID + 1))
        yield from (f"{plain}.{'0' * zeros}" for zeros in USUAL_SCALES)
        yield from (grouped.replace(",", mark) for mark in ". '")
        yield from (f"{plain},00", f"'{plain}", f"+{plain}", f'="{plain}"')
        return
    texts = {person.strip(), fold(person), plain}
    if identifier := as_uuid(fold(person)):
        texts |= {identifier, identifier.replace("-", ""), f"{{{identifier}}}"}
    for text in texts:
        for cased in {text, text.upper(), text.title(), *_capitalised(text)}:
            yield from {cased, unicodedata.normalize("NFC", cased), unicodedata.normalize("NFD", cased)}


def _pieces(text: str) -> set[str]:
    if text.isalnum() and not text.lower().startswith("0x"):
        return set()
    words = _ADDRESSED.findall(text) or [text, *re.split(r"[,;|\s]+", text, maxsplit=_MOST_PIECES)]
    words = [word.strip() for word in words if len(word) <= _LONGEST_PIECE]
    bare = (found[1] for word in words if (found := _WRAPPED.fullmatch(word)))
    return {*words, *bare} - {text, ""}


def _capitalised(text: str) -> Iterator[str]:
    """With any of its first words capitalised, as in Anna@Example.com."""
    pieces = re.split(r"(?<=[\W_])", text, maxsplit=_MOST_CAPITALS - 1)
    return map("".join, itertools.product(*({piece, piece.capitalize()} for piece in pieces)))


def _seen(character: str) -> str:
    if _UNSEEN.match(character):
        return ""
    if character.isspace():
        return " "
    if character.isdecimal():
        return str(int(character))
    return "" if unicodedata.category(character) in ("Cc", "Cf") else character


_SEEN = Translation(_seen)
