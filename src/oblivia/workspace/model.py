"""`Workspace`: one Python call for each command on a trained model.

Start-up is most of a request, so the readers and writers of tables load only in the calls that use them.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace as replace_fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pyarrow as pa
from msgspec.structs import replace

from oblivia.assets.model import configuring, trust
from oblivia.assets.model.asset import ModelAsset
from oblivia.assets.model.configuring import Configuration
from oblivia.assets.model.erasing.pooling import pooled_finding
from oblivia.assets.model.erasing.words import phrases_of
from oblivia.assets.model.exports.card import card_of
from oblivia.assets.model.exports.classifier import Classifier
from oblivia.assets.model.format_1.upgrading import current_settings
from oblivia.assets.model.holder import RowHolder
from oblivia.assets.model.results import Addition, Filtered, Outcome, Recommendation, Status
from oblivia.assets.model.status import status_of
from oblivia.auditing.finding import Finding
from oblivia.core.errors import InputError, unknown, warn
from oblivia.core.files import PathLike
from oblivia.core.results import with_warnings
from oblivia.core.tasks import Task
from oblivia.core.workers import IN_PROCESS, Workers
from oblivia.dataset.rows import Rows
from oblivia.forgetting.methods import DEFAULT_EFFORT
from oblivia.language.recipes import MAX_TOKENS
from oblivia.models.kinds import kind_named, name_for
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.models.script.commands import DEFAULT_TIMEOUT_SECONDS
from oblivia.models.script.settings import script_of
from oblivia.models.settings import SETTINGS, ModelSettings, Runtime
from oblivia.networks.recipe import Recipe
from oblivia.people.ids import DeclaredKind, PersonId, declared_kind
from oblivia.standings.resolving import Missing, Twins, check_options
from oblivia.standings.screening import LaterTwins, Screen
from oblivia.store.snapshot import Snapshot
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.schema import ColumnType
from oblivia.targets.tasks import TASKS
from oblivia.unlearning.policy import DEFAULT_BUDGET, Policy
from oblivia.workspace import restoring
from oblivia.workspace.base import BaseWorkspace
from oblivia.workspace.erasure import conclude
from oblivia.workspace.outcomes import outcome_of
from oblivia.workspace.restoring import Restoration

if TYPE_CHECKING:
    from oblivia.proofs.messages import SignedDraw


class Workspace(BaseWorkspace):
    """A folder that holds a model, its rows and its signed ledger. This opens one; `create` makes one.

    Args:
        signing_key: The private key, if it is kept outside the workspace.
        factory, trainer, preprocess: The functions that `create` was given. Code is never stored.
        workers: Where independent jobs run.
        device: Where networks run: auto, cpu or cuda.
    """

    _KIND = "classifier"

    def __init__(
        self,
        path: PathLike,
        *,
        signing_key: PathLike | None = None,
        factory: Callable[..., Any] | None = None,
        trainer: Callable[..., Any] | None = None,
        preprocess: Callable[..., Any] | None = None,
        workers: Workers = IN_PROCESS,
        device: str = "auto",
    ) -> None:
        super().__init__(path, signing_key=signing_key)
        self._runtime = Runtime(
            workers=workers, device=device, factory=factory, trainer=trainer, preprocess=preprocess
        )

    @classmethod
    @with_warnings
    def create(
        cls,
        path: PathLike,
        data: Source,
        *,
        label: str | None = None,
        person: str | None = None,
        text: str | None = None,
        prompt: str | None = None,
        item: str | None = None,
        anonymous: Literal["skip"] | None = None,
        id_kind: DeclaredKind = "text",
        ignore: Sequence[str] = (),
        types: Mapping[str, ColumnType] | None = None,
        reading: ReadOptions = DEFAULT_OPTIONS,
        path_column: str | None = None,
        picture_size: int | None = None,
        heldout: Source | None = None,
        heldout_share: float | None = None,
        heldout_from: tuple[str, object] | None = None,
        row_weight: str | None = None,
        seed: int = 0,
        task: Task = "classification",
        model: str | Callable[..., Any] | None = None,
        params: Mapping[str, Any] | None = None,
        ridge: RidgeSettings | None = None,
        embed: str | None = None,
        recipe: Recipe | None = None,
        shards: int = 1,
        weights: PathLike | None = None,
        base_weights: PathLike | None = None,
        classes: Sequence[str] | None = None,
        trainer: Callable[..., Any] | None = None,
        preprocess: Callable[..., Any] | None = None,
        retrain_command: str | Sequence[str] | None = None,
        score_command: str | Sequence[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        pass_ids: bool = False,
        pass_heldout: bool = False,
        provable: bool = False,
        signing_key: PathLike | None = None,
        group: str | None = None,
        workers: Workers = IN_PROCESS,
        device: str = "auto",
    ) -> Self:
        """Make a workspace and train its model. Each option is the flag of `oblivia train` of that name.

        Args:
            data: A file, a folder, a DataFrame, or arrays `(x, y)` or `(x, y, person)`.
            id_kind: Which spellings of an id are one person: `text` merges none.
            types: For some features, `number`, `category`, `date`, `text` or `boolean`, as `--type` gives.
            heldout_from: A column, and the first date or number in it whose rows are held out.
            model: `ridge` (the default), `lightgbm`, `xgboost`, `mlp`, `cnn`, `resnet18`, `MODULE:FACTORY`,
                the factory itself, or `hf:NAME_OR_FOLDER`. To recommend, `ease` (the default) or `itemknn`.
            params: The options of the model's own library, as `--param` gives them.
            embed: A pretrained model's name or folder, or `auto`.
            trainer, preprocess: Your own training loop and input pipeline, for a PyTorch model.
        """
        from oblivia.assets.model import training
        from oblivia.tables.rows import open_rows
        from oblivia.workspace.first_settings import first_settings, picture_side, split_of

        factory = model if callable(model) else None
        workspace = cls(
            path,
            signing_key=signing_key,
            factory=factory,
            trainer=trainer,
            preprocess=preprocess,
            workers=workers,
            device=device,
        )
        if task not in TASKS:
            raise unknown("task", str(task), TASKS)
        share = training.heldout_share_of(
            heldout_share, heldout, heldout_from, own_weights=weights is not None
        )
        script = script_of(
            retrain_command, score_command, timeout, pass_ids=pass_ids, pass_heldout=pass_heldout
        )
        name = name_for(model, has_script=script is not None, task=task)
        runtime = replace_fields(
            workspace._runtime,
            weights=None if weights is None else Path(weights),
            base_weights=None if base_weights is None else Path(base_weights),
        )
        stream = open_rows(
            data,
            label=label,
            person=person,
            text=text,
            prompt=prompt,
            item=item,
            anonymous=anonymous,
            ignore=[ignore] if isinstance(ignore, str) else ignore,
            options=reading,
            path_column=path_column,
            picture_size=picture_side(picture_size, name, task, params, embed),
            id_kind=None if declared_kind(id_kind) == "text" else id_kind,
            types=types,
            as_held=kind_named(name).takes_held_cells,
            task=task,
            row_weight=row_weight,
            heldout_from=split_of(heldout_from),
        )
        settings = first_settings(
            stream.schema,
            runtime,
            model=name,
            id_kind=id_kind,
            header=reading.header,
            seed=seed,
            heldout_share=share,
            params=params,
            ridge=ridge,
            script=script,
            recipe=recipe,
            shards=shards,
            embed=embed,
            classes=classes,
            provable=provable,
        )
        with workspace._store.create(group=group) as files:
            training.train(files, settings, runtime, stream, heldout, reading)
        return workspace

    @with_warnings
    def status(self) -> Status:
        return self._store.view(status_of)

    @with_warnings
    def forget(
        self,
        *,
        people: Iterable[PersonId] | None = None,
        label: str | int | None = None,
        where: tuple[str, str] | None = None,
        containing: str | Sequence[str] | None = None,
        pending: bool = False,
        missing: Missing = "error",
        twins: Twins | None = None,
        method: str = "auto",
        budget: float = DEFAULT_BUDGET,
        effort: float = DEFAULT_EFFORT,
        require: Literal["exact", "forgotten"] | None = None,
        accept: bool = False,
        dry_run: bool = False,
        prove: PathLike | None = None,
    ) -> Outcome:
        """Erase people, a class, the rows with one value or with some words, or all open requests.

        Args:
            where: A column and a value.
            containing: Whole words in a row's text. Of several phrases, any one is enough.
            missing: For an id with no rows: refuse the whole request, or `record` it as not found and bar it.
            twins: Whether held ids that are loosely equal to one of `people` are theirs (`erase`), or are
                someone else's (`distinct`).
            budget: The seconds that `auto` may spend on an exact route before it tries an approximate one.
            effort: The work that an approximate method spends, as a share of a retrain's.
            require: Commit nothing less than this.
            accept: Commit a result that failed its checks. The receipt says so.
            prove: A folder for a self-attested proof of the retraining, in a provable workspace.

        Raises:
            CheckFailedError: If an approximate result fails its audit. Nothing is changed.
        """
        started = time.perf_counter()
        if sum(choice is not None for choice in (people, label, where, containing)) + pending != 1:
            raise InputError(
                "Say what to erase with exactly one of --person, --from, --class, --where, --containing "
                "and --pending."
            )
        phrases = None if containing is None else phrases_of(containing)
        check_options(missing, twins, named=people is not None)
        policy = Policy(method=method, budget=budget, effort=effort, require=require, accept=accept)
        prove = None if dry_run else prove
        with self._change(prove) as asset:
            if phrases:
                effect = asset.erase_containing(phrases, policy, dry_run=dry_run)
                answered = conclude(asset, effect, policy, "where", dry_run=dry_run)
            elif where is None and label is None:
                answered = self._erase_people(
                    asset, people, policy, missing=missing, twins=twins, dry_run=dry_run
                )
            else:
                column, value = (None, label) if where is None else (str(where[0]), where[1])
                effect = asset.erase_where(column, str(value), policy, dry_run=dry_run)
                answered = conclude(asset, effect, policy, "where" if where else "class", dry_run=dry_run)
            outcome = outcome_of(asset, answered, dry_run=dry_run)
        return replace(
            outcome, seconds=time.perf_counter() - started, proof=None if prove is None else str(prove)
        )

    @with_warnings
    def add(
        self,
        data: Source,
        *,
        replace: bool = False,
        heldout: Source | None = None,
        heldout_from: tuple[str, object] | None = None,
        confirm: bool = False,
        types: Mapping[str, ColumnType] | None = None,
        twins: LaterTwins = None,
        reading: ReadOptions = DEFAULT_OPTIONS,
    ) -> Addition:
        """Add rows, without those of erased people, and update the model.

        Args:
            replace: Treat `data` as a fresh export of everything, which takes the place of the present rows.
            heldout: With such an export, the rows that the model never trains on.
            heldout_from: With such an export, the column and the value from which rows are now held out.
            confirm: Accept such an export although it has other columns or far fewer rows.
            types: With such an export, types to declare from now on, as for `create`.
            twins: With `erase`, also leave out the rows of ids that are loosely equal to an erased one.
        """
        from oblivia.assets.model import training
        from oblivia.workspace.first_settings import split_of

        for flag, given in {
            "--heldout": heldout,
            "--heldout-from": heldout_from,
            "--type": types or None,
        }.items():
            if given is not None and not replace:
                raise InputError(f"{flag} goes with --replace. Add that, or leave it out.")
        with self._change() as asset:
            if replace:
                return training.replace_rows(
                    asset.change,
                    data,
                    heldout,
                    reading,
                    twins,
                    confirm=confirm,
                    types=types,
                    heldout_from=split_of(heldout_from),
                )
            return training.add(asset.change, data, reading, twins)

    @with_warnings
    def retrain(self, *, prove: PathLike | None = None) -> Status:
        """Build the model anew from the present rows, which makes earlier approximate erasures exact."""
        from oblivia.assets.model import training

        with self._change(prove) as asset:
            training.retrain(asset.change)
        return self.status()

    @with_warnings
    def pooled_audit(self) -> Finding:
        """One verdict on many small requests: all those since the guarantee last changed."""
        return self._store.view(pooled_finding)

    def classifier(self) -> Classifier:
        """The current model. It stays usable, and unchanged, after later requests."""

        def load(snapshot: Snapshot) -> Classifier:
            settings = snapshot.record(SETTINGS, ModelSettings)
            card = replace(card_of(snapshot), settings=settings)
            trust.require_trust(snapshot, settings)
            members = Rows(snapshot, settings).feature_sample()
            return Classifier(
                card,
                snapshot.file(kind_named(settings.model).model_file),
                self._runtime,
                members,
                self._held_items,
            )

        return self._store.view(load)

    def predict(
        self, data: Source, *, k: int | None = None, reading: ReadOptions = DEFAULT_OPTIONS
    ) -> pa.Table:
        """Row for row: the id, `prediction`, and any `prob_<class>`. Or each person's `k` best items."""
        return self.classifier().predict(data, k=k, reading=reading)

    def recommend(
        self,
        items: Iterable[str | int] | None = None,
        *,
        person: PersonId | None = None,
        k: int | None = None,
    ) -> Recommendation:
        """The `k` best items, by default 10, for a basket or a person. For many, load `classifier` once."""
        return self.classifier().recommend(items, person=person, k=k)

    def generate(
        self, prompt: str, *, max_tokens: int = MAX_TOKENS, temperature: float = 0.0, seed: int = 0
    ) -> str:
        """A language model's continuation alone. For many prompts, load it once with `classifier`."""
        return self.classifier().generate(prompt, max_tokens=max_tokens, temperature=temperature, seed=seed)

    def export(self, output: PathLike) -> Path:
        """Write the model and `model.json` into a folder, and record that copy. Returns the model's path."""
        from oblivia.assets.model.exports import exporting

        folder = self._outside(output)
        with self._change() as asset:
            return exporting.export(asset.change, folder)

    @with_warnings
    def filter(
        self,
        data: Source,
        output: PathLike | None,
        *,
        twins: LaterTwins = None,
        reading: ReadOptions = DEFAULT_OPTIONS,
    ) -> Filtered:
        """Copy a table without the rows of erased people, to a file or to stdout.

        Args:
            twins: With `erase`, also leave out the rows of ids that are loosely equal to an erased one.
        """
        settings, barred = self._store.view(
            lambda snapshot: (current_settings(snapshot), RowHolder.of(snapshot).barred().load())
        )
        if settings.numbered:
            raise InputError("This workspace has no person column, so it cannot recognise people in a table.")
        target, screen = None if output is None else self._outside(output), Screen(barred, twins)
        from oblivia.tables.writing.writers import copy_without

        kept, dropped = copy_without(data, target, settings.source, screen, settings.remembered(reading))
        screen.warn()
        if any(entry.erasure and entry.erasure.selection in ("class", "where") for entry in self.log()):
            warn(
                "Rows were also erased by --class or --where, or by --containing, which bars nobody. The "
                "copy keeps any such rows."
            )
        return Filtered(rows=kept, skipped_rows=dropped, twin_rows=screen.twin_rows)

    @with_warnings
    def configure(
        self,
        *,
        retrain_command: str | Sequence[str] | None = None,
        score_command: str | Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Configuration:
        """Change the commands or the time limit of your own script. Nothing is run."""
        with self._change() as asset:
            return configuring.configure(asset.change, retrain_command, score_command, timeout)

    @with_warnings
    def restore(
        self,
        ledger: PathLike,
        *,
        accept: bool = False,
        drop_rows: bool = False,
        retrain_command: str | Sequence[str] | None = None,
        score_command: str | Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Restoration:
        """On an old copy, take over a newer exported ledger and erase again whatever it erased.

        Args:
            drop_rows: Erase all the copy's rows, where a fresh export has replaced them since.
            retrain_command, score_command, timeout: As for `configure`, before anything is erased.
        """
        given = (retrain_command, score_command, timeout)
        with self._change() as asset:
            configure = partial(configuring.configure, asset.change, *given)
            return restoring.restore(
                asset,
                Path(ledger),
                accept=accept,
                drop_rows=drop_rows,
                configure=None if given == (None, None, None) else configure,
            )

    def trust(self) -> tuple[str, ...]:
        """Allow this folder to run the commands or import the factory that it names. Returns them."""
        settings = self._settings()
        self._store.view(lambda snapshot: trust.allow(snapshot, settings))
        return trust.code_of(settings)

    def _settings(self) -> ModelSettings:
        return self._store.view(lambda snapshot: snapshot.record(SETTINGS, ModelSettings))

    def _held_items(self, people: Sequence[str]) -> dict[str, set[str]]:
        from oblivia.assets.model.exports.recommending import held_items

        return self._store.view(lambda snapshot: held_items(snapshot, people))

    def _asset(self, snapshot: Snapshot) -> ModelAsset:
        return ModelAsset(snapshot, self._runtime)

    @contextmanager
    def _change(
        self, prove: PathLike | None = None, *, nonce: "SignedDraw | None" = None
    ) -> Iterator[ModelAsset]:
        if prove is not None and not self._settings().provable:
            raise InputError(
                "Only a workspace made with `train --provable` can prove a retraining. Drop --prove."
            )
        with self._changing() as asset, ExitStack() as stack:
            assert isinstance(asset, ModelAsset)
            if prove is not None:
                from oblivia.assets.model.proving.orders import with_proof

                stack.enter_context(with_proof(asset.change, self._outside(prove), nonce=nonce))
            yield asset
