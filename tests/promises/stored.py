"""Where the files lie that earlier versions stored."""

from pathlib import Path

STORED = Path(__file__).parent
FORMAT_2 = STORED / "format-2"
