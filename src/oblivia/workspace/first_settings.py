"""From the arguments of `Workspace.create` to the settings that a workspace keeps."""

from collections.abc import Mapping, Sequence
from typing import Any

from oblivia.assets.model import training
from oblivia.core.errors import InputError
from oblivia.core.tasks import Task
from oblivia.models.kinds import checked, kind_named
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.models.script.settings import Script
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.networks.recipe import Recipe
from oblivia.people.ids import DeclaredKind
from oblivia.tables.schema import HeldoutFrom, Schema


def first_settings(
    source: Schema,
    runtime: Runtime,
    *,
    model: str,
    id_kind: DeclaredKind,
    header: bool,
    seed: int,
    heldout_share: float,
    params: Mapping[str, Any] | None,
    ridge: RidgeSettings | None,
    script: Script | None,
    recipe: Recipe | None,
    shards: int,
    embed: str | None,
    classes: Sequence[str] | None,
    provable: bool,
) -> ModelSettings:
    if id_kind != "text" and source.person is None:
        raise InputError("--id-kind describes the person column. Name that with --person.")
    embed, embed_sha256 = training.backbone(embed, source)
    settings = ModelSettings(
        source=source,
        schema=training.stored_schema(source, embed),
        ignore=source.ignore,
        header=header,
        seed=seed,
        heldout_share=heldout_share,
        model=model,
        params=dict(params or {}),
        ridge=ridge,
        script=script,
        recipe=recipe,
        shards=shards,
        embed=embed,
        embed_sha256=embed_sha256,
        classes=None if classes is None else tuple(map(str, classes)),
        own_weights=runtime.weights is not None,
        own_trainer=runtime.trainer is not None,
        own_preprocess=runtime.preprocess is not None,
        provable=provable,
        undo_ending=True,
    )
    return checked(settings, runtime)


def picture_side(
    given: int | None, model: str, task: Task, params: Mapping[str, Any] | None, embed: str | None
) -> int | None:
    """The side at which pictures are stored. None leaves it to their reader."""
    if task == "recommendation" and (embed or given):
        raise InputError(
            "A recommender reads neither text nor pictures. Leave out --embed and --picture-size."
        )
    if given or embed:
        return given or training.EMBEDDED_PICTURE_SIZE
    return kind_named(model).usual_picture_size(model, task, params or {})


def split_of(given: tuple[str, object] | None) -> HeldoutFrom | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"--heldout-from is {given!r}. Give a column and a value: ('day', '2024-01-31').")
    return HeldoutFrom(column=str(given[0]), value=str(given[1]))
