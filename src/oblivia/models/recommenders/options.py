"""What `--param` sets for each recommender."""

from typing import Annotated

from msgspec import Meta

from oblivia.core.records import Record


class EaseOptions(Record, frozen=True, kw_only=True):
    penalty: Annotated[float, Meta(ge=0.01, le=1e12)] = 100.0
    max_items: Annotated[int, Meta(ge=1)] = 20_000
    """The memory of a solve grows with the square of the items, and its time with their cube."""


class ItemKnnOptions(Record, frozen=True, kw_only=True):
    neighbours: Annotated[int, Meta(ge=1, le=1000)] = 20
    shrink: Annotated[float, Meta(ge=0, le=1e12)] = 10.0
    """Added to each item's number of people, so that a chance meeting of two rare items counts for less."""
