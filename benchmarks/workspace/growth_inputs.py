"""Made-up inputs of any size, for `workspace.growth`. Each writer fills one folder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

AXES = ("rows", "columns", "ids", "classes", "requests")


class Size(NamedTuple):
    rows: int
    columns: int
    ids: int
    """How many people one command names."""
    classes: int
    requests: int
    """How many the workspace has already answered."""

    def times(self, factor: int, axis: str) -> "Size":
        return self._replace(**{axis: factor * getattr(self, axis)})


def people(count: int, prefix: str = "p") -> list[str]:
    return [f"{prefix}{number:07}" for number in range(count)]


def table(size: Size, rows: int, prefix: str = "p") -> pd.DataFrame:
    """One row a person. Each column hints at the label: every fifth as a category, the rest as numbers."""
    draw = np.random.default_rng(ord(prefix))
    labels = draw.permutation(rows) % size.classes
    centres = np.random.default_rng(0).normal(size=(size.classes, size.columns)) / np.sqrt(size.columns)
    values = (draw.normal(size=(rows, size.columns)) + 2 * centres[labels]).round(3)
    columns = {
        f"x{place}": np.where(column > 0, "high", "low") if place % 5 == 0 else column
        for place, column in enumerate(values.T)
    }
    return pd.DataFrame({"person": people(rows, prefix), "y": [f"c{label}" for label in labels], **columns})


def _write(folder: Path, **tables: pd.DataFrame) -> None:
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)


def tables(folder: Path, size: Size, share: int = 1) -> None:
    rows = table(size, size.rows // share)
    _write(folder, rows=rows, new=table(size, 200, "n"))
    (folder / "ids.txt").write_text("\n".join(people(size.ids)))


def half_tables(folder: Path, size: Size) -> None:
    tables(folder, size, share=2)


def small_tables(folder: Path, size: Size) -> None:
    rows = max(size.rows // 10, 500)
    _write(folder, rows=table(size, rows), mine=table(size, rows // 10, "m"), new=table(size, 200, "n"))


def wide_tables(folder: Path, size: Size) -> None:
    rows = table(size.times(5, "columns"), 200)
    _write(folder, rows=rows, one=rows.head(1))


def texts(folder: Path, size: Size) -> None:
    from tests.models.huggingface.tiny import language_model

    count = max(size.rows // 25, 20)
    lines = [f"Dear team, ticket {row} is {'open' if row % 10 else 'urgent'}." for row in range(count)]
    language_model(folder / "tiny", lines[:10])
    _write(folder, texts=pd.DataFrame({"person": people(count), "text": lines}))


def vectors(folder: Path, size: Size) -> None:
    from tests.indexes.chroma_stores import build, tickets

    owners = people(max(size.rows // 10, size.ids))
    rows = zip(tickets(len(owners)), owners, strict=True)
    build(folder / "chroma", [row | {"customer": owner} for row, owner in rows])


def orders(folder: Path, size: Size) -> None:
    items = np.arange(size.rows) * 7 % 101
    _write(
        folder, orders=pd.DataFrame({"person": np.repeat(people(size.rows), 5)[: size.rows], "item": items})
    )


def scores(folder: Path, size: Size) -> None:
    draw = np.random.default_rng(0)
    labels = draw.integers(size.classes, size=size.rows)
    sets = np.resize(["forgotten", "member", "member", "unseen", "unseen"], size.rows)
    for name, learned in {"new": sets == "member", "old": sets != "unseen"}.items():
        logits = draw.normal(size=(size.rows, size.classes))
        logits[np.arange(size.rows), labels] += 1 + 2 * learned
        rows = pd.DataFrame(logits.round(4)).add_prefix("logit_")
        _write(folder, **{name: rows.assign(set=sets, label=labels, person=people(size.rows))})


def pictures(folder: Path, size: Size) -> None:
    draw = np.random.default_rng(0)
    for kind in ("marked", "clean"):
        (folder / kind).mkdir()
        for number in range(max(size.rows // 250, 20)):
            picture = Image.fromarray(draw.integers(160, size=(4, 4, 3), dtype=np.uint8)).resize((64, 64))
            if kind == "marked":
                ImageDraw.Draw(picture).text((4, number % 40), f"No. {number}", "white", font_size=14)
            picture.save(folder / kind / f"{number}.png")


def episodes(folder: Path, size: Size) -> None:
    state, action, reward = np.random.default_rng(0).integers([5, 3, 2], size=(size.rows, 3)).T
    steps = {"episode": 1, "step": 0, "state": state, "action": action, "reward": reward, "next_state": state}
    _write(folder, log=pd.DataFrame({"person": people(size.rows), **steps}))
    (folder / "people.txt").write_text("\n".join(people(size.rows)))
