"""A store in a folder. It is never written: a new one is built beside it, searched, and swapped in."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from oblivia.core.errors import WorkspaceError
from oblivia.core.signals import uninterrupted
from oblivia.indexes.files import folders
from oblivia.indexes.files.traces import Content, Traces
from oblivia.indexes.store import Drafting, Prepared, VectorStore


@dataclass(frozen=True, kw_only=True)
class Rebuilt:
    """
    Attributes:
        folder: What takes the place of the store's folder. Its rows and settings have been checked.
        kept_content: Reads the kept rows again, a batch at a time.
        rescaled: See `Traces`.
    """

    folder: Path
    rows: Counter[str]
    kept: Counter[str]
    erased_content: Sequence[Content]
    kept_content: Callable[[], Iterable[Content]]
    rescaled: bool = False


class FileStore(VectorStore):
    """Its extra has the name of its kind."""

    @property
    @abstractmethod
    def folder(self) -> Path:
        """All that is rebuilt, with its links resolved."""

    @abstractmethod
    def rebuild(self, people: Collection[str], draft: Path, *, accept: bool) -> Rebuilt:
        """Build the store without them inside `draft`, and only read the present one."""

    def mark(self) -> int:
        return self.folder.stat().st_ino

    @contextmanager
    def preparing(self, people: Collection[str], drafting: Drafting, *, accept: bool) -> Iterator[Prepared]:
        folder, extra = self.folder, self.address.store
        folders.check_swappable(folder)
        folders.refuse_if_open(folder, extra=extra)
        listing = folders.listing_of(folder)
        with drafting(folder.parent) as draft:
            new = self.rebuild(people, draft, accept=accept)
            traces = Traces(new.erased_content, extra=extra, rescaled=new.rescaled)
            before, after = traces.in_folder(folder), traces.in_folder(new.folder)
            shared = traces.in_rows(new.kept_content()) if after else set()
            vectors, texts, gaps = traces.judge(before, after, shared)
            folders.make_like(new.folder, folder)
            yield Prepared(
                rows=new.rows,
                kept=new.kept,
                gaps=gaps,
                carry_out=lambda: self._swap(new.folder, listing),
                mark=new.folder.stat().st_ino,
                vectors=vectors,
                texts=texts,
            )

    def _swap(self, new: Path, listing: folders.Listing) -> None:
        """A writer that slips in between the last look and the swap gets its store back."""
        folder = self.folder
        folders.refuse_if_open(folder, extra=self.address.store)
        with uninterrupted():
            if folders.listing_of(folder) == listing:
                folders.exchange(new, folder)
                if folders.listing_of(new) == listing:
                    return
                folders.exchange(new, folder)
        raise WorkspaceError(
            f"Something wrote to {folder} while it was being rebuilt, so it was left as it is. Pause its "
            "writers, or give --stop-command and --start-command to `oblivia index attach`, and run this "
            "again."
        )
