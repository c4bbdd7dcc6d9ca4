"""Finding any number of phrases in a text as whole words, in a time that does not grow with their number."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from oblivia.people.characters import Translation
from oblivia.people.twins import fold

# Ranges of Unicode take milliseconds to compile, so that is left to their first use.
_CHINESE_AND_JAPANESE = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# With Thai, Lao, Tibetan, Burmese and Khmer, and Korean, which joins its particles to a name.
_UNSPACED = f"[{_CHINESE_AND_JAPANESE}\u0e00-\u109f\u1780-\u17ff\uac00-\ud7af]"
_OPTIONAL_SPACE = f" (?<=[{_CHINESE_AND_JAPANESE}] )(?=[{_CHINESE_AND_JAPANESE}])"
_SPACE = "\0"
"""The token for white space. No folded text has it."""


class Phrases:
    """Case, Unicode form and the kind of white space do not count. Each phrase must have `words_in` it."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        words = {phrase: set(words_in(phrase)) for phrase in phrases}
        for phrase in words:
            tokens = _tokens(fold(phrase))
            self._phrases[tokens].append(phrase)
            self._lengths[tokens[0]].add(len(tokens))
        # Most texts are passed over for lack of any phrase's rarest word, as the anna of anna@example.com.
        counts = Counter(word for own in words.values() for word in own)
        self._rarest = {min(own, key=lambda word: (counts[word], -len(word))) for own in words.values()}

    def found_in(self, text: str) -> set[str]:
        """A link spells an address as anna%40example.com, so that is read both ways."""
        found = self._found_in(fold(text))
        return (
            found | self._found_in(fold(plain)) if "%" in text and (plain := unquote(text)) != text else found
        )

    def _found_in(self, folded: str) -> set[str]:
        if self._rarest.isdisjoint(folded.translate(_WORDS).split()):
            return set()
        tokens = _tokens(folded)
        runs = (
            tokens[start : start + length]
            for start, token in enumerate(tokens)
            for length in self._lengths.get(token, ())
        )
        return {phrase for run in runs for phrase in self._phrases.get(run, ())}


def words_in(text: str) -> list[str]:
    """In a script without spaces, each character is a word."""
    return fold(text).translate(_WORDS).split()


def _tokens(folded: str) -> tuple[str, ...]:
    """The words, and each character between them."""
    return tuple(re.sub(_OPTIONAL_SPACE, "", folded).translate(_TOKENS).split())


def _as_word(character: str) -> str:
    """A vowel sign or an accent is a part of its word. An emoji counts as a word by itself."""
    kind = unicodedata.category(character)
    if kind == "So" or (kind[0] in "LMN" and re.match(_UNSPACED, character)):
        return f" {character} "
    # Unicode counts one of its apostrophes as a letter.
    return character if kind[0] in "LMN" and character != "\u02bc" else " "


def _as_token(character: str) -> str:
    if (word := _as_word(character)) != " ":
        return word
    return f" {_SPACE if character == ' ' else character} "


_WORDS, _TOKENS = Translation(_as_word), Translation(_as_token)
