"""`train`, `add` and `retrain`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter
from msgspec.structs import replace

import oblivia
from oblivia.cli.options import Data, Json, LaterTwins, OptionalData, Prove, Running, Seed, WorkspacePath
from oblivia.cli.output import emit
from oblivia.cli.reading import PLAIN_TRAINING, TrainingReading
from oblivia.cli.wording import describe_addition, describe_status
from oblivia.core.errors import InputError
from oblivia.core.tasks import Task
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.models.script.commands import DEFAULT_TIMEOUT_SECONDS
from oblivia.networks.recipe import Recipe
from oblivia.people.ids import DeclaredKind

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Types = Annotated[list[str] | None, Parameter(name="--type", consume_multiple=True)]


@Parameter(name="*", group="Ridge")
@dataclass(frozen=True, kw_only=True)
class RidgeFlags:
    penalty: float | None = None
    """The ridge penalty. Raise it for noisy labels, and lower it for clean ones."""
    random_features: int | None = None
    """More of them fit more, but a request slows with their square."""

    def settings(self) -> RidgeSettings | None:
        given = _given(penalty=self.penalty, random_features=self.random_features)
        return RidgeSettings(**given) if given else None


@Parameter(name="*", group="Networks")
@dataclass(frozen=True, kw_only=True)
class NetworkFlags:
    epochs: float | None = None
    """Passes over the training rows."""
    learning_rate: float | None = None
    """The largest step size. It needs --epochs too."""
    batch_size: int | None = None
    """Rows a step. It needs --epochs too."""
    optimiser: Annotated[Literal["adam", "sgd"] | None, Parameter(alias="--optimizer")] = None
    """adam is AdamW. Another than the network's usual one needs --epochs and --learning-rate too."""
    momentum: float | None = None
    """SGD's momentum, or Adam's first beta: 0.9 unless given. It needs --epochs too."""
    weight_decay: float | None = None
    """The pull of every weight towards 0. It needs --epochs too."""
    weights: Path | None = None
    """Your trained weights: a file for MODULE:FACTORY, or the folder of a Hugging Face model or adapter."""
    base_weights: Path | None = None
    """The pretrained weights that fine-tuning starts from."""
    classes: Names = None
    """The labels in the order of your model's logits."""

    def recipe(self, model: str | None, task: Task) -> Recipe | None:
        given = _given(
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            optimiser=self.optimiser,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
        )
        if not given:
            return None
        if self.epochs is None:
            raise InputError("The usual number of epochs suits only the usual recipe. Give --epochs too.")
        from oblivia.models.kinds import kind_named, name_for

        name = name_for(model, has_script=False)
        usual = kind_named(name).usual_recipe(name, task)
        if self.optimiser not in (None, usual.optimiser):
            if self.learning_rate is None:
                raise InputError(f"The usual rate suits only {usual.optimiser}. Give --learning-rate too.")
            usual = replace(usual, weight_decay=0.0)  # It has another scale under the other optimiser.
        return replace(usual, **given)


@Parameter(name="*", group="Your own script")
@dataclass(frozen=True, kw_only=True)
class ScriptFlags:
    retrain_command: str | None = None
    """A command that reads the Parquet file $OBLIVIA_TRAIN and writes the file or folder $OBLIVIA_MODEL."""
    score_command: str | None = None
    """A command that scores $OBLIVIA_ROWS with $OBLIVIA_MODEL into the CSV file $OBLIVIA_SCORES."""
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    """The seconds that either command may take."""
    pass_ids: bool = False
    """Give both commands the person column too."""
    pass_heldout: bool = False
    """Give training the held-out rows too, as $OBLIVIA_HELDOUT. Receipts then say that it saw them."""


def train(
    data: Data,
    /,
    *,
    workspace: WorkspacePath,
    label: str | None = None,
    person: str | None = None,
    text: str | None = None,
    prompt: str | None = None,
    item: str | None = None,
    anonymous: Literal["skip"] | None = None,
    id_kind: DeclaredKind = "text",
    ignore: Names = None,
    types: Types = None,
    task: Task = "classification",
    model: str | None = None,
    params: Annotated[list[str] | None, Parameter(name="--param", consume_multiple=True)] = None,
    row_weight: str | None = None,
    heldout_share: float | None = None,
    heldout_from: str | None = None,
    embed: Annotated[list[str] | None, Parameter(consume_multiple=(0, 1))] = None,
    heldout: OptionalData = None,
    path_column: str | None = None,
    picture_size: int | None = None,
    shards: int = 1,
    provable: bool = False,
    group: str | None = None,
    seed: Seed = 0,
    ridge: RidgeFlags = RidgeFlags(),
    network: NetworkFlags = NetworkFlags(),
    script: ScriptFlags = ScriptFlags(),
    reading: TrainingReading = PLAIN_TRAINING,
    running: Running = Running(),
    json: Json = False,
) -> None:
    """Make a workspace and train its model.

    ```
    oblivia train stays.csv -w ws --label readmitted --person patient_nbr
    ```

    Args:
        data: A table, an .npz file, a folder of Parquet files or pictures, or - for standard input.
        label: The column to predict.
        person: The column of person ids. Without it, each row is a person whose id is its number.
        text: The one column that the model reads. For --task language it holds text or chat messages.
        prompt: For --task language, the column to which --text is the answer.
        item: For --task recommendation, the column of item ids.
        anonymous: For --task recommendation, skip leaves out the rows that name no person.
        id_kind: Which spellings are one person. text merges none, email ignores case, uuid also hyphens and
            braces, and integer ignores leading zeros and a zero fraction.
        ignore: Columns that the model must not see.
        types: COL=number, category, date, text or boolean, where a column's cells should not decide.
        task: Whether the label is a class or a number. recommendation learns who has which items, language
            learns to write text, and none is for a script that needs no label.
        model: ridge (the default), lightgbm, xgboost, mlp, cnn, resnet18, MODULE:FACTORY, or
            hf:NAME_OR_FOLDER for a pretrained Hugging Face model. To recommend, ease (the default) or
            itemknn.
        params: KEY=VALUE, an option of LightGBM, XGBoost, a recommender or a Hugging Face model's
            fine-tuning.
        row_weight: The column that says how much each row counts in training.
        heldout_share: The share of the people to hold out, by default 0.2. With 0, everyone is trained on.
        heldout_from: COL=VALUE holds out the rows that have that date or number, or a later one.
        embed: Turn pictures or text into embeddings first, optionally with a named pretrained model.
        heldout: Rows that the model never trains on. They take the place of the held-out share.
        path_column: The column that holds the paths of pictures.
        picture_size: The side, in pixels, to which pictures are scaled. An hf: model has a default.
        shards: Fit a model on each of this many groups of people, so that a request refits only some.
        provable: Train so that a retraining can be proved to an auditor.
        group: Share the workspace with this Unix group.
    """
    created = oblivia.Workspace.create(
        workspace,
        **reading.sources(data=data, heldout=heldout),
        label=label,
        person=person,
        text=text,
        prompt=prompt,
        item=item,
        anonymous=anonymous,
        id_kind=id_kind,
        ignore=ignore or (),
        types=_types(types or ()),
        reading=reading.options(),
        path_column=path_column,
        picture_size=picture_size,
        heldout_share=heldout_share,
        heldout_from=_split(heldout_from),
        row_weight=row_weight,
        seed=seed,
        task=task,
        model=model,
        params=_params(params or ()),
        ridge=ridge.settings(),
        embed=None if embed is None else next(iter(embed), "auto"),
        recipe=network.recipe(model, task),
        shards=shards,
        weights=network.weights,
        base_weights=network.base_weights,
        classes=network.classes,
        retrain_command=script.retrain_command,
        score_command=script.score_command,
        timeout=script.timeout,
        pass_ids=script.pass_ids,
        pass_heldout=script.pass_heldout,
        provable=provable,
        group=group,
        **running.options(),
    )
    status = created.status()
    emit(status, describe_status(status), json=json)


def add(
    data: Data,
    /,
    *,
    workspace: WorkspacePath,
    replace: bool = False,
    heldout: OptionalData = None,
    heldout_from: str | None = None,
    confirm: bool = False,
    types: Types = None,
    twins: LaterTwins = None,
    reading: TrainingReading = PLAIN_TRAINING,
    running: Running = Running(),
    json: Json = False,
) -> None:
    """Add rows, without those of erased people, and update the model.

    ```
    oblivia add march.csv -w ws
    ```

    Args:
        data: Rows with the columns that `train` saw, or - for standard input.
        replace: The data is a fresh export of everything, and takes the place of the present rows.
        heldout: With such an export, the rows that the model never trains on.
        heldout_from: With such an export, COL=VALUE as for train.
        confirm: Accept such an export although it has other columns or far fewer rows.
        types: With such an export, COL=TYPE as for train.
    """
    addition = running.open(workspace).add(
        **reading.sources(data=data, heldout=heldout),
        replace=replace,
        heldout_from=_split(heldout_from),
        confirm=confirm,
        types=_types(types or ()),
        twins=twins,
        reading=reading.options(),
    )
    emit(addition, describe_addition(addition, replaced=replace), json=json)


def retrain(
    *, workspace: WorkspacePath, prove: Prove = None, running: Running = Running(), json: Json = False
) -> None:
    """Build the model anew from the present rows, which makes earlier approximate erasures exact.

    ```
    oblivia retrain -w ws
    ```
    """
    status = running.open(workspace).retrain(prove=prove)
    emit(status, describe_status(status), json=json)


def _types(pairs: Iterable[str]) -> dict[str, Any]:
    types: dict[str, str] = {}
    for pair in pairs:
        name, equals, kind = pair.rpartition("=")
        if not equals:
            raise InputError(f"--type is {pair!r}. Give a column and its type, as in --type age=number.")
        if types.setdefault(name, kind) != kind:
            raise InputError(f"--type gives {name!r} two types. Give it one.")
    return types


def _split(pair: str | None) -> tuple[str, str] | None:
    if pair is None:
        return None
    column, equals, value = pair.rpartition("=")
    if not equals:
        raise InputError(f"--heldout-from is {pair!r}. Give a column and a value, as in day=2024-01-31.")
    return column, value


def _params(pairs: Iterable[str]) -> dict[str, Any]:
    """A value is JSON where it can be, so that 7 is a number. Anything else is text."""
    params: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = map(str.strip, pair.partition("="))
        if not (name and equals and text):
            raise InputError(f"--param is {pair!r}. Give an option and its value, as in max_depth=6.")
        try:
            value = msgspec.json.decode(text.lower() if text in ("True", "False") else text)
        except (msgspec.DecodeError, RecursionError):
            value = text
        if params.setdefault(name, value) != value:
            raise InputError(f"--param gives {name!r} two values. Give it one.")
    return params


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
