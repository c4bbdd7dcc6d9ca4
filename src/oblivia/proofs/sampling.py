"""Which segments a spot check replays, and its chance of meeting a bad one. Segments count from 1."""

import math
import statistics
from collections.abc import Sequence

from oblivia.core.hashing import digest

LARGEST_MOVES = 3
NEARBY = 3


def boundaries(steps: int, segments: int) -> list[int]:
    """The step of each checkpoint, from 0 to the last, as evenly spaced as they can be."""
    count = min(steps, segments)
    return [number * steps // count for number in range(count + 1)]


def drawn(challenge: bytes, segments: int, checks: int) -> list[int]:
    """The `checks` segments with the smallest H(challenge, segment)."""
    ranked = sorted(range(1, segments + 1), key=lambda segment: digest("challenge", challenge, segment))
    return sorted(ranked[:checks])


def detection_chance(segments: int, checks: int, bad: int = 1) -> float:
    """1 − C(S − b, s) / C(S, s). One bad segment can swap the whole model, and then this is only s / S."""
    checks = min(checks, segments)
    return 1 - math.comb(segments - bad, checks) / math.comb(segments, checks)


def suspicious(moves: Sequence[float]) -> list[int]:
    """The last segment, and those whose weights moved furthest compared with the segments around them."""

    def prominence(index: int) -> float:
        usual = statistics.median(moves[max(0, index - NEARBY) : index + NEARBY + 1])
        return moves[index] / usual if usual else math.inf if moves[index] else 0.0

    largest = sorted(range(len(moves)), key=prominence)[-LARGEST_MOVES:]
    return sorted({len(moves), *(index + 1 for index in largest)})
