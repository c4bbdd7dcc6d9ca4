"""`oblivia index attach`."""

from cyclopts import App

import oblivia
from oblivia.cli.options import Json, Location, SigningKey, WorkspacePath
from oblivia.cli.output import emit
from oblivia.cli.wording import describe_status
from oblivia.core.errors import silenced
from oblivia.people.ids import DeclaredKind

app = App(
    name="index",
    help="""Let requests reach a vector index.

```
oblivia index attach -w ws --store chroma:./chroma --collection tickets --person customer
```""",
)


@app.command
def attach(
    *,
    workspace: WorkspacePath,
    store: Location,
    collection: str,
    person: str,
    id_kind: DeclaredKind = "text",
    stop_command: str | None = None,
    start_command: str | None = None,
    signing_key: SigningKey = None,
    group: str | None = None,
    json: Json = False,
) -> None:
    """Make a workspace for one collection, or change its place and commands. The store is only read.

    ```
    oblivia index attach -w ws --store lancedb:./lance --collection tickets --person customer
    ```

    Args:
        store: chroma:FOLDER, lancedb:FOLDER, or the URL of a PostgreSQL database with pgvector.
        collection: The collection or table.
        person: The field that holds the id of each row's person.
        id_kind: Which spellings of an id are one person.
        stop_command: Stops whatever uses the store, before each rebuild.
        start_command: Starts it again afterwards.
        group: A Unix group to share the workspace with.
    """
    attached = oblivia.IndexWorkspace.attach(
        workspace,
        store,
        collection=collection,
        person=person,
        id_kind=id_kind,
        stop_command=stop_command,
        start_command=start_command,
        signing_key=signing_key,
        group=group,
    )
    with silenced():  # Attaching has given the same warnings.
        status = attached.status()
    emit(status, describe_status(status), json=json)
