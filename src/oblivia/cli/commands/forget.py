"""`forget`."""

from typing import Annotated, Any, Literal

import numpy  # noqa: F401 (it loads 30 ms faster here than at the end of a long chain of imports)
from cyclopts import Parameter

import oblivia
from oblivia.cli.options import Env, FromFile, Json, People, Prove, Running, Twins, WorkspacePaths
from oblivia.cli.output import emit
from oblivia.cli.people import refuse_twins_for_a_file
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.several import emit_answers
from oblivia.cli.wording import describe_outcome
from oblivia.core.errors import InputError
from oblivia.forgetting.methods import DEFAULT_EFFORT
from oblivia.unlearning.policy import DEFAULT_BUDGET


def forget(
    *,
    workspace: WorkspacePaths,
    person: People = None,
    from_file: FromFile = None,
    label: Annotated[str | None, Parameter(name="--class")] = None,
    where: str | None = None,
    containing: Annotated[
        list[str] | None, Parameter(consume_multiple=False, negative=(), json_list=False)
    ] = None,
    pending: bool = False,
    missing: Literal["error", "record"] = "error",
    twins: Twins = None,
    method: str = "auto",
    budget: float = DEFAULT_BUDGET,
    effort: float = DEFAULT_EFFORT,
    require: Literal["exact", "forgotten"] | None = None,
    accept: bool = False,
    dry_run: bool = False,
    prove: Prove = None,
    env: Env = None,
    reading: Reading = PLAIN,
    running: Running = Running(),
    json: Json = False,
) -> int:
    """Erase people or rows, audit the result and sign a receipt.

    ```
    oblivia forget -w ws --from requests.txt
    ```

    Args:
        label: Erase the rows of this class.
        where: Erase the rows that match COL=VALUE.
        containing: Erase the rows whose text holds these whole words. Repeat it for other words.
        pending: Erase everyone with an open request, as one batch.
        missing: For an id with no rows: refuse the whole request, or record it as not found and bar it.
        method: auto; downdate, retrain or shards, which are exact; or an approximate method such as scout, or
            npo for a language model.
        budget: The seconds that auto may spend on an exact route before it tries an approximate one.
        effort: The work that an approximate method spends, as a share of a retrain's.
        require: Commit nothing less than an exact result, or than the verdict forgotten.
        accept: Commit a result that failed its checks, which the receipt says. For an index, go on although a
            LanceDB table loses its tags, or a PostgreSQL delete writes to other tables.
        dry_run: Show what would be erased, each route's time and the audit's power. Change nothing.
    """
    from oblivia.workspace.several import forget_in, shared_list

    workspaces = [running.open_any(path, env) for path in workspace]
    refuse_twins_for_a_file(twins, from_file)
    if (listed := reading.source(from_file)) is not None:
        person = [*(person or ()), *shared_list(workspaces, listed, reading.options()).ids()]
    options: dict[str, Any] = {
        "people": person,
        "label": label,
        "where": None if where is None else _condition(where),
        "containing": containing,
        "pending": pending,
        "missing": missing,
        "twins": twins,
        "method": method,
        "budget": budget,
        "effort": effort,
        "require": require,
        "accept": accept,
        "dry_run": dry_run,
        "prove": prove,
    }
    if len(workspaces) > 1:
        return emit_answers(oblivia.forget_in_each(workspaces, **options), describe_outcome, json=json)
    outcome = forget_in(workspaces[0], **options)
    emit(outcome, describe_outcome(outcome), json=json)
    return 0


def _condition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--where is {text!r}. Write it as COL=VALUE.")
    return name, value
