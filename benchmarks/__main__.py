"""Run benchmarks, and print each one's method, figures and machine."""

import argparse
import importlib
import sys
from pathlib import Path

from benchmarks.harness import Page, UnavailableError, machine


def names() -> list[str]:
    root = Path(__file__).parent
    paths = (path for path in sorted(root.rglob("*.py")) if "\ndef run(page" in path.read_text("utf-8"))
    return [".".join(path.relative_to(root).with_suffix("").parts) for path in paths]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=", ".join(names()))
    parser.add_argument("prefixes", nargs="*", default=[""], help="a benchmark or a group; all by default")
    parser.add_argument("--timed", action="store_true", help="only those that need an idle machine")
    parser.add_argument("--write", action="store_true", help="put the figures into the docs")
    arguments = parser.parse_args()
    chosen = [name for name in names() if name.startswith(tuple(arguments.prefixes))]
    if not chosen:
        parser.error(f"choose from {', '.join(names())}")
    missed = []
    for name in chosen:
        benchmark = importlib.import_module(f"benchmarks.{name}")
        if arguments.timed and not getattr(benchmark, "TIMED", False):
            continue
        print(f"## {name}\n\n{benchmark.__doc__}\n", flush=True)
        page = Page()
        try:
            benchmark.run(page)
        except UnavailableError as cause:
            print(f"Not run: {cause}.\n")
            continue
        page.text(f"`python -m benchmarks {name}` on {machine()}.")
        if arguments.write and not getattr(benchmark, "PRINT_ONLY", False):
            page.write(name)
        missed += [f"{name}: {target}" for target in page.missed]
    for target in missed:
        print(f"Missed: {target}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
