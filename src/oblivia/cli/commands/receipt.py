"""`receipt show`, `check`, `checker` and `heads`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import oblivia
from oblivia.cli.options import Json, WorkspacePaths
from oblivia.cli.output import emit
from oblivia.cli.wording import counted, describe_receipt
from oblivia.core.records import to_json

app = App(
    name="receipt",
    help="Give a person their receipt, or check one.\n\n```\noblivia receipt check R.json --key KEY\n```",
)


@app.command
def show(
    *,
    workspace: WorkspacePaths,
    person: str,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    json: Json = False,
) -> None:
    """Write one person's receipt, with a part for each workspace. It names nobody else.

    ```
    oblivia receipt show -w ws --person 8222157 -o receipt.html
    ```

    Args:
        person: The person's id.
        output: The file to write: a page in plain language if it ends in .html, and JSON otherwise.
            Without it, the JSON goes to stdout.
    """
    from oblivia.ledger.embedding import names_a_page
    from oblivia.workspace.base import BaseWorkspace, outside

    workspaces = [BaseWorkspace(path) for path in workspace]
    receipt = oblivia.joint_receipt(workspaces, person)
    if output is None:
        print(to_json(receipt, indent=2).decode(), end="")
        return
    for path in workspace:
        outside(output, path)
    keys = [one.public_key for one in workspaces]
    if names_a_page(output):
        from oblivia.report.receipt_page import write_receipt

        write_receipt(receipt, output, key=keys)
    else:
        receipt.save(output)
    command = f"oblivia receipt check {output} " + " ".join(f"--key {key}" for key in keys)
    emit({"receipt": output, "public_keys": keys}, f"Wrote {output}. Check it with: {command}", json=json)


@app.command
def check(
    file: Path,
    /,
    *,
    key: Annotated[list[Path], Parameter(consume_multiple=True)],
    export: Path | None = None,
    json: Json = False,
) -> None:
    """Check a receipt offline, and say what it proves. Exits with 3 if any signed part was changed.

    ```
    oblivia receipt check receipt.json --key public.pem
    ```

    Args:
        file: The receipt, as JSON or as a page. Of a page, only the signed part is read.
        key: The issuer's public key. Give one for each workspace that the receipt covers.
        export: A folder that `export` wrote. Also check that it is the receipt's model, unchanged.
    """
    checked = oblivia.check_receipt(file, key=key, export=export)
    matches = (
        f"\n\n{export} is a model that the receipt names, with its classes and preprocessing."
        if export
        else ""
    )
    emit(checked.to_dict() | {"valid": True}, describe_receipt(checked) + matches, json=json)


@app.command
def checker(
    *,
    key: Annotated[list[Path], Parameter(consume_multiple=True)],
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    json: Json = False,
) -> None:
    """Write a page for your website that checks a receipt in the browser, and sends nothing anywhere.

    ```
    oblivia receipt checker --key ws/public.pem -o check.html
    ```

    Args:
        key: A public key that the page will trust. Give one for each workspace.
        output: The .html file to write.
    """
    from oblivia.report.checker import write_checker

    write_checker(output, key=key)
    text = (
        f"Wrote {output}. Serve it over HTTPS, or open it as a file. It trusts only the keys that you gave."
    )
    emit({"checker": output, "public_keys": key}, text, json=json)


@app.command
def heads(old: Path, new: Path, /, *, key: Path, json: Json = False) -> None:
    """Check that a ledger only grew between two signed heads. Exits with 3 if it did not.

    ```
    oblivia receipt heads march.json april.json --key public.pem
    ```

    Args:
        old: A head that `log --head` wrote.
        new: A head that `log --head --since OLD` wrote.
        key: The issuer's public key.
    """
    head = oblivia.check_heads(old, new, key=key)
    text = (
        f"The ledger now has {counted(head.size, 'entry', 'entries')}, and kept every earlier one unchanged."
    )
    emit(head.to_dict() | {"valid": True}, text, json=json)
