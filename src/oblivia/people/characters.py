"""A rule for single characters, at the speed of `str.translate`."""

from collections.abc import Callable


class Translation(dict[int, str]):
    """A table that asks its rule once for each character that it meets."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._rule(chr(code)))
