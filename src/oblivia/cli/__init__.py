"""The command line: flags in, text out. Each command is a thin client of one library call."""

from oblivia.cli.app import main

__all__ = ["main"]
