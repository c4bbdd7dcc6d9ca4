"""What a benchmark needs: real data, and a page on which to put its figures.

A benchmark is a module of this package with a docstring that gives its method, `run(page)`, and
`TIMED = True` if it measures time and so needs an idle machine. What it puts on `page.detail` is printed, and
stays out of the docs. With `PRINT_ONLY = True` all of it does, and the docs have no marker for it.
"""

import os
import platform
import re
import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
FASHION_MNIST = Path(os.environ.get("OBLIVIA_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


class UnavailableError(Exception):
    """The benchmark needs data, a package or a device that is not here."""


def data_file(name: str) -> Path:
    path = Path(os.environ.get("OBLIVIA_DATA", "")) / name
    if not path.exists():
        raise UnavailableError(f"set OBLIVIA_DATA to a folder that holds {name}")
    return path.resolve()


@dataclass
class Page:
    """The Markdown that one benchmark prints, and whether it met its targets.

    Attributes:
        parts: Figures for other places in the docs, whose markers are `NAME.KEY`.
        files: Pictures that `write` puts into the docs.
    """

    parts: dict[str, "Page"] = field(default_factory=dict)
    files: dict[Path, bytes] = field(default_factory=dict)
    blocks: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)

    @property
    def detail(self) -> "Page":
        """For figures that are printed, and not written to the docs."""
        return Page(missed=self.missed)

    def text(self, paragraph: str) -> None:
        self.blocks.append(paragraph)
        print(paragraph, end="\n\n", flush=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [header, ["---"] * len(header), *rows]
        self.text("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines))

    def targets(self, *targets: tuple[str, str, bool]) -> None:
        """Each target is what was wanted, what was measured, and whether that meets it."""
        self.missed += [wanted for wanted, _, met in targets if not met]
        rows = [(wanted, measured, "met" if met else "**missed**") for wanted, measured, met in targets]
        self.table(["Target", "Measured", "Result"], rows)

    def write(self, name: str) -> Path:
        """Replace what stands between `<!-- figures: NAME -->` and `<!-- end -->` in the docs."""
        for key, part in self.parts.items():
            part.write(f"{name}.{key}")
        for path, content in self.files.items():
            path.write_bytes(content)
        region = re.compile(rf"(<!-- figures: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
        for path in sorted(DOCS.rglob("*.md")):
            text = path.read_text(encoding="utf-8")
            if found := region.search(text):
                figures = "\n" + "\n\n".join(self.blocks) + "\n\n"
                path.write_text(text[: found.end(1)] + figures + text[found.start(2) :], encoding="utf-8")
                return path
        raise LookupError(f"no page under docs/ has the marker <!-- figures: {name} -->")


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_megabytes: float


def measure_process(*command: object) -> Usage:
    """The wall time and peak memory of a whole process."""
    # GNU time forks from a small process; a child of this one would inherit our own peak.
    started = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return Usage(seconds, int(done.stderr.split()[-1]) / 1024)


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"
