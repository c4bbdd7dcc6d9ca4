"""`sample`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import oblivia
from oblivia.cli.options import Json
from oblivia.cli.output import emit


def sample(*, output: Annotated[Path, Parameter(name=["--output", "-o"])], json: Json = False) -> None:
    """Write the customers, orders and support tickets of a made-up shop, as CSV files and a SQLite database.

    ```
    oblivia sample -o shop
    ```

    Args:
        output: A new or empty folder.
    """
    files = oblivia.write_sample(output)
    emit({"files": files}, "\n".join(["Wrote a made-up shop:", *(f"  {file}" for file in files)]), json=json)
