"""A trained model by itself, and its predictions."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.assets.model.exports.card import Card, exported_model, read_export
from oblivia.assets.model.results import Recommendation
from oblivia.core.errors import InputError
from oblivia.core.files import PathLike
from oblivia.core.hashing import derive_seed
from oblivia.core.progress import track
from oblivia.core.results import with_warnings
from oblivia.features.drift import Drift
from oblivia.language.recipes import MAX_TOKENS
from oblivia.models.kinds import kind_named
from oblivia.models.learner import Generation
from oblivia.models.settings import Runtime
from oblivia.people.ids import PersonId
from oblivia.store.snapshot import StoredFile
from oblivia.tables.arrow.arrays import table, to_arrow
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source

if TYPE_CHECKING:
    from oblivia.assets.model.exports.recommending import Held, Recommending

_SCORED_ROWS = 16_384


class Classifier:
    """A model that predicts. Get one from `Workspace.classifier` or `oblivia.load_model`."""

    def __init__(
        self,
        card: Card,
        model: StoredFile,
        runtime: Runtime,
        members: pa.Table | None = None,
        held: "Held | None" = None,
    ) -> None:
        learner = kind_named(card.settings.model).learner(card.settings, runtime)
        self._recommending: Recommending | None = None
        if ranker := learner.ranker(model, card.preprocessing):
            from oblivia.assets.model.exports import recommending

            self._recommending = recommending.Recommending(ranker, card.settings.source, held)
        scorer, self._write = (
            ranker or learner.scorer(model, card.preprocessing),
            learner.writer(model, card.preprocessing),
        )
        if scorer is None:
            raise InputError(
                "Oblivia never loads a script's model. Export it, or train with --score-command."
            )
        self._score, self._settings, self._runtime = scorer, card.settings, runtime
        self._encoder = card.preprocessing
        self._drift = Drift(card.preprocessing, members)
        self.classes = card.classes
        self.model_sha256, self.export_sha256 = card.model_sha256, card.export_sha256

    def __repr__(self) -> str:
        what = f"{len(self.classes)} classes" if self.classes else f"task {self._settings.schema.task}"
        return f"<Classifier {self._settings.model} {self.model_sha256[:12]}, {what}>"

    def predict(
        self, data: Source, *, k: int | None = None, reading: ReadOptions = DEFAULT_OPTIONS
    ) -> pa.Table:
        """Row for row: the id, `prediction`, and any `prob_<class>`. The task `none` gives `loss`.

        A recommender gives each person's `k` best items, by default 10: the id, `rank`, `item` and `score`.
        """
        return pa.concat_tables(self._predictions(data, reading, k))

    @with_warnings
    def recommend(
        self,
        items: Iterable[str | int] | None = None,
        *,
        person: PersonId | None = None,
        k: int | None = None,
    ) -> Recommendation:
        """The `k` best items, by default 10, to add to a basket. A workspace can look up that of a person."""
        if self._recommending is None:
            raise InputError("This model recommends no items. Train one with --task recommendation.")
        best, scores = self._recommending.for_one(items, person, k)
        return Recommendation(items=best, scores=scores, model_sha256=self.model_sha256)

    def generate(
        self, prompt: str, *, max_tokens: int = MAX_TOKENS, temperature: float = 0.0, seed: int = 0
    ) -> str:
        """What a language model writes after a prompt. It is greedy, unless `temperature` is above 0."""
        if self._write is None:
            raise InputError("This model writes no text. Train one with --task language.")
        if not isinstance(prompt, str) or not prompt.strip():
            raise InputError("The prompt is empty, or no text. Give the text to go on from.")
        return self._write(prompt, Generation(max_tokens, temperature, derive_seed("generate", seed)))

    def write_predictions(
        self,
        data: Source,
        output: PathLike | None,
        *,
        k: int | None = None,
        reading: ReadOptions = DEFAULT_OPTIONS,
    ) -> int:
        """Stream the same table to a CSV or Parquet file, or to stdout. Returns its number of rows."""
        from oblivia.tables.writing.writers import table_writer

        target, count = None if output is None else Path(output), 0
        if (
            target
            and target.exists()
            and isinstance(data, str | Path)
            and target.resolve() == Path(data).resolve()
        ):
            raise InputError(f"{target} is the input, and would be overwritten. Choose another output.")
        with table_writer(target) as write:
            for predictions in track(self._predictions(data, reading, k), "Predicting"):
                write(predictions)
                count += len(predictions)
        return count

    def _predictions(self, data: Source, reading: ReadOptions, k: int | None) -> Iterator[pa.Table]:
        from oblivia.assets.model.training import as_stored
        from oblivia.tables.rows import open_rows_like

        if k is not None and self._recommending is None:
            raise InputError("k is the number of items to recommend, and this model has none. Leave it out.")
        settings, done, tally = self._settings, 0, self._drift.tally()
        source = settings.source
        if labelled := source.task == "none" and source.label is not None:  # A row's loss may need its label.
            source = replace(source, row_weight=None, heldout_from=None)
        stream = open_rows_like(data, source, settings.remembered(reading), labelled=labelled)
        if self._recommending:
            yield from self._recommending.for_table(stream, k)
            return
        for batch in as_stored(stream, settings, self._runtime):
            for start in range(0, len(batch), _SCORED_ROWS):
                rows = batch.slice(start, _SCORED_ROWS)
                tally.observe(rows)
                predictions = settings.target.predictions(self._score(rows), self._encoder)
                yield table(self._ids(rows, done) | predictions)
                done += len(rows)
        if not done:
            raise InputError("The data has no rows to predict. Check the file.")
        tally.warn_about_misfits()
        tally.warn_about_values()

    def _ids(self, rows: pa.Table, done: int) -> dict[str, Any]:
        source = self._settings.source
        if source.person and not rows["person"].null_count:
            ids = {source.person: rows["person"]}
        else:
            ids = {"row": to_arrow(np.arange(done + 1, done + len(rows) + 1))}
        path = source.path_column
        return ids | (
            {path: rows[source.cell(path)]} if path and source.cell(path) in rows.column_names else {}
        )


def load_model(
    folder: PathLike,
    *,
    factory: Callable[[], Any] | None = None,
    preprocess: Callable[..., Any] | None = None,
    device: str = "auto",
) -> Classifier:
    """Load what `export` wrote, with no workspace.

    Args:
        factory: Builds the network, if it is your own. Code that an export merely names is never imported.
        preprocess: The function that the workspace was given, if any.
    """
    card = read_export(Path(folder))
    kind, runtime = (
        kind_named(card.settings.model),
        Runtime(device=device, factory=factory, preprocess=preprocess),
    )
    kind.check_loadable(card.settings, runtime)
    return Classifier(card, exported_model(Path(folder), card), runtime)
