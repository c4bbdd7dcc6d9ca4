"""`serve`."""

import sys

import oblivia
from oblivia.cli.commands.desk import DeskFolder
from oblivia.cli.options import Json
from oblivia.cli.output import emit


def serve(
    folder: DeskFolder,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8470,
    every: float = 3600.0,
    hold: bool = False,
    json: Json = False,
) -> None:
    """Serve a desk's API and console, and run its batches, until Ctrl-C or SIGTERM.

    ```
    oblivia serve desk --every 600
    ```

    Args:
        host: The address to listen on. Beyond this machine, put a proxy with TLS in front.
        port: With 0, any free port.
        every: The seconds from one batch to the next.
        hold: Run no batch, so that a restored register can be put right first.
    """
    from oblivia.desk.web import serving

    def announce(url: str) -> None:
        emit({"url": url}, f"The desk is at {url}", json=json)
        sys.stdout.flush()

    serving.serve(oblivia.Desk(folder), host=host, port=port, every=every, hold=hold, announce=announce)
