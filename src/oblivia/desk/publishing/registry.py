"""`--publish-mlflow MODEL`: register a version, move the alias, and retire our older versions.

Each export is uploaded to a run of its own, whose tags say whose it is. So a later link finds it too.
"""

import itertools
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from oblivia.core.errors import warn
from oblivia.desk.links.records import Link
from oblivia.desk.publishing.flavors import describe_for_mlflow
from oblivia.desk.publishing.parcels import Parcel
from oblivia.desk.publishing.records import Upload, note, publication_of
from oblivia.desk.storage.home import Home

_LEDGER, _EXPORT = "oblivia.ledger_id", "oblivia.export_sha256"
_NAMES, _STATE = "oblivia.files", "oblivia.state"
_FOLDER = "export"
_NAMES_IN_A_TAG = 100


class ModelRegistry:
    def __init__(self, home: Home, link: Link, client: Any) -> None:
        assert link.destination is not None
        model, self._tracking, _ = link.destination.target
        self._home, self._link, self._client = home, link, client
        self._name, self._alias = model.split("@")
        self._experiment, self._linked_in = f"oblivia-{self._name}", Path(link.destination.folder)

    def in_service(self, export_sha256: str | None) -> Upload | None:
        """Our upload of that export, if the alias leads to it and its files are there."""
        aliased = self._aliases().get(self._alias)
        for upload in self._uploads():
            if upload.export_sha256 == export_sha256 and aliased in self._versions(upload):
                return upload if self._stored(upload) == set(upload.names) else None
        return None

    def send(self, parcel: Parcel) -> Upload:
        assert parcel.card is not None
        assert parcel.card.export_sha256 is not None
        describe_for_mlflow(parcel.folder, parcel.card)
        client, names = self._client, tuple(sorted(path.name for path in parcel.folder.iterdir()))
        tags = {_LEDGER: self._link.ledger_id, _EXPORT: parcel.card.export_sha256}
        run = client.create_run(self._experiment_id(), tags=tags | _name_tags(names) | {_STATE: "kept"})
        upload = _upload_of(run)
        self._note([*publication_of(self._home, self._link).uploads, upload])
        client.log_artifacts(upload.run, str(parcel.folder), _FOLDER)
        client.set_terminated(upload.run)
        if self._model() is None:
            client.create_registered_model(self._name)
        version = client.create_model_version(self._name, upload.files, upload.run, tags=tags)
        client.set_registered_model_alias(self._name, self._alias, version.version)
        return upload

    def retire_all_but(self, kept: Upload | None) -> tuple[str, ...]:
        """Returns, in words, what stays. A withdrawal fails unless the alias has left our versions."""
        uploads, leftovers = self._uploads(), []
        aliased = self._aliases().get(self._alias)
        if kept is None and any(aliased in self._versions(upload) for upload in uploads):
            self._client.delete_registered_model_alias(self._name, self._alias)
        for upload in [one for one in uploads if one != kept]:
            problems = []
            for step in (self._delete_versions, self._delete_files):
                try:
                    step(upload)
                except Exception as cause:  # Each of its stores has errors of its own.
                    problems.append(cause)
            if problems:
                leftovers.append(
                    f"The older version of {self._name!r} in MLflow with files at {upload.files}"
                )
                warn(f"{leftovers[-1]} could not be retired: {problems[0]}. The next batch tries again.")
            else:
                self._mark_retired(upload)
                uploads.remove(upload)
                self._note(uploads)
        return tuple(leftovers)

    def _delete_versions(self, upload: Upload) -> None:
        for version in self._versions(upload):
            for alias in [alias for alias, target in self._aliases().items() if target == version]:
                # MLflow 3.5 would leave it pointing at nothing.
                self._client.delete_registered_model_alias(self._name, alias)
                warn(
                    f"The alias {alias!r} went with version {version} of {self._name!r}, which was retired. "
                    f"Load models:/{self._name}@{self._alias} instead."
                )
            self._client.delete_model_version(self._name, version)

    def _delete_files(self, upload: Upload) -> None:
        for name in self._stored(upload):
            self._store(upload).delete_artifacts(name)
        if self._stored(upload):
            raise OSError("its files are still there")

    def _mark_retired(self, upload: Upload) -> None:
        run = _unless_missing(partial(self._client.get_run, upload.run))
        if run and run.info.lifecycle_stage == "active":  # MLflow refuses to tag a deleted run.
            self._client.set_tag(run.info.run_id, _STATE, "retired")

    def _uploads(self) -> list[Upload]:
        """Those that we noted, and those of this workspace under an earlier link, which are noted now."""
        from mlflow.entities import ViewType

        uploads = {one.run: one for one in publication_of(self._home, self._link).uploads}
        if experiment := self._client.get_experiment_by_name(self._experiment):
            ours = f"tags.`{_LEDGER}` = '{self._link.ledger_id}' AND tags.`{_STATE}` = 'kept'"
            for run in _pages(self._client.search_runs, [experiment.experiment_id], ours, ViewType.ALL):
                upload = _upload_of(run)
                if run.info.lifecycle_stage == "active" or self._stored(upload) or self._versions(upload):
                    uploads.setdefault(upload.run, upload)
        self._note(list(uploads.values()))
        return list(uploads.values())

    def _versions(self, upload: Upload) -> list[str]:
        """A copy of our version has its tags, and a version that another made of our run has its source."""
        return [
            str(one.version)
            for one in _pages(self._client.search_model_versions, f"run_id = '{upload.run}'")
            if (one.name, one.source, one.tags.get(_LEDGER))
            == (self._name, upload.files, self._link.ledger_id)
        ]

    def _stored(self, upload: Upload) -> set[str]:
        return {file.path for file in self._store(upload).list_artifacts()} & set(upload.names)

    def _store(self, upload: Upload) -> Any:
        """The client has no call that deletes files. This is the interface that MLflow gives its plugins."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(upload.files, tracking_uri=self._tracking)

    def _model(self) -> Any:
        return _unless_missing(partial(self._client.get_registered_model, self._name))

    def _aliases(self) -> dict[str, str]:
        model = self._model()
        return {alias: str(version) for alias, version in model.aliases.items()} if model else {}

    def _experiment_id(self) -> Any:
        if experiment := self._client.get_experiment_by_name(self._experiment):
            return experiment.experiment_id
        # With a database and no server, MLflow would put files wherever this batch happens to run.
        chooses = self._tracking.startswith(("http", "databricks", "file:"))
        files = None if chooses else (self._linked_in / "mlruns" / self._experiment).as_uri()
        return self._client.create_experiment(self._experiment, files)

    def _note(self, uploads: list[Upload]) -> None:
        note(self._home, self._link, uploads=tuple(uploads))


def _name_tags(names: tuple[str, ...]) -> dict[str, str]:
    """MLflow cuts a long tag short, and a file whose name was lost would never be retired."""
    pieces = (shlex.join(names[at : at + _NAMES_IN_A_TAG]) for at in range(0, len(names), _NAMES_IN_A_TAG))
    return dict(zip(_name_keys(), pieces, strict=False))


def _name_keys() -> Iterator[str]:
    yield _NAMES
    yield from (f"{_NAMES}.{number}" for number in itertools.count(2))


def _upload_of(run: Any) -> Upload:
    pieces = itertools.takewhile(bool, map(run.data.tags.get, _name_keys()))
    return Upload(
        run=run.info.run_id,
        files=f"{run.info.artifact_uri}/{_FOLDER}",
        names=tuple(shlex.split(" ".join(pieces))),
        export_sha256=run.data.tags[_EXPORT],
    )


def _unless_missing(get: Callable[[], Any]) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return get()
    except MlflowException as cause:
        if cause.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def _pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))
