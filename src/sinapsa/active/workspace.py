"""A private copy of the current folder, so that runs side by side cannot touch each other's files.

A copy is made once for each job. After a run, whatever it wrote is moved out and whatever it changed is
copied afresh, so the next run finds the folder as the user left it at the cost of listing it.
"""

import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

MOST_BYTES, MOST_FILES = 2 * 2**30, 10_000
RUN_INDEX = "sinapsa-runs.jsonl"
# Programs read these folders, which can be huge, but keep no results there.
_TOOLS, _SIGNS_OF_TOOLS = {".git", ".hg", ".svn", "node_modules"}, {"pyvenv.cfg", "conda-meta"}
# Python would take the bytecode of one run's filled module for the next run's.
_BYTECODE = "__pycache__"
_LARGE_FILE, _LEAST_DEPTH = 16 * 2**20, 2
_UPWARD = re.compile(r"((?:\.\.[/\\])+)([\w.+-]*)")


def within_folder(path: str) -> str | None:
    """The path from the current folder, through any links that stay in it; None if it leads out."""
    for whole in os.path.realpath(path), os.path.abspath(path):
        if whole.startswith(here := os.path.join(os.getcwd(), "")):
            return whole.removeprefix(here)
    return None


class Entry(NamedTuple):
    kind: Literal["folder", "file", "link"]
    source: str = ""


class Layout:
    """What a copy holds, by path from its top. The copy of the current folder is at `home`.

    Above it are folders of links to the current folder's surroundings, so that ../data still works. Those
    that the `texts` mention may be written to, so they are copied too if the limits leave room.
    """

    def __init__(self, left_out: Collection[str], shared: Collection[str], texts: Iterable[str]) -> None:
        here = Path.cwd()
        mentioned = {(len(up) // 3, name) for text in texts for up, name in _UPWARD.findall(text)}
        above = list(here.parents)[: max([_LEAST_DEPTH, *(depth for depth, _ in mentioned)])]
        top = above[-1] if above else here
        self.home, self.bytes = here.relative_to(top), 0
        self.entries: dict[Path, Entry] = {}
        self._left_out = {Path(os.path.realpath(path)) for path in left_out}
        self._shared = {Path(os.path.realpath(path)) for path in shared}
        self._copied = {here: self.home}
        self._costs: Counter[str] = Counter()
        self._files = 0
        for folder in reversed(above):
            self.entries[folder.relative_to(top)] = Entry("folder")
            with suppress(OSError), os.scandir(folder) as items:
                for path in (Path(item) for item in islice(items, MOST_FILES)):
                    if path != here and path not in above:
                        self.entries[path.relative_to(top)] = Entry("link", str(path))
        self._add_folder(here, self.home)
        for path in sorted(above[depth - 1] / name for depth, name in mentioned if depth <= len(above)):
            if self.entries.get(place := path.relative_to(top)) == Entry("link", str(path)):
                self._try_to_copy(path, place)

    def is_private(self, name: str) -> bool:
        """Whether a file of this name in the current folder is each run's own."""
        place = self.home / name
        entries = (self.entries.get(part, Entry("folder")) for part in (place, *place.parents))
        return not any(entry.kind == "link" and os.path.isabs(entry.source) for entry in entries)

    def copy_of(self, path: str) -> str:
        """The relative path of a file that each run has a copy of; any other path as it is."""
        name = within_folder(path) if os.path.isabs(path) else None
        return name if name and self.entries.get(self.home / name, Entry("folder")).kind == "file" else path

    def _try_to_copy(self, path: Path, place: Path) -> None:
        before = self.entries.copy(), self._copied.copy(), self._costs.copy(), self.bytes, self._files
        try:
            self._add(path, place, path.is_symlink())
        except (ValueError, OSError):
            self.entries, self._copied, self._costs, self.bytes, self._files = before

    def _add_folder(self, folder: Path, place: Path) -> None:
        self.entries[place] = Entry("folder")
        with suppress(PermissionError, FileNotFoundError), os.scandir(folder) as items:
            for item in items:
                # A file may vanish while it is listed, and one that cannot be read is no use to a run.
                with suppress(PermissionError, FileNotFoundError):
                    self._add(Path(item), place / item.name, item.is_symlink())

    def _add(self, path: Path, place: Path, linked: bool) -> None:
        real = Path(os.path.realpath(path)) if linked else path
        root = next((root for root in self._copied if real.is_relative_to(root)), None) if linked else None
        if root is not None:
            inside = self._copied[root] / real.relative_to(root)
            self.entries[place] = Entry("link", os.path.relpath(inside, place.parent))
        elif real in self._left_out or path.name == _BYTECODE or (real / RUN_INDEX).exists():
            return
        elif self._stays_shared(real, linked):
            self.entries[place] = Entry("link", str(path))
        elif real.is_dir():
            self._count(place, 0)
            if linked:
                self._copied[real] = place
            self._add_folder(real, place)
        elif os.access(real, os.R_OK):
            self._count(place, real.stat().st_size)
            self.entries[place] = Entry("file", str(real))

    def _stays_shared(self, real: Path, linked: bool) -> bool:
        if real in self._shared:
            return True
        if real.is_dir():
            if real.name in _TOOLS or any((real / sign).exists() for sign in _SIGNS_OF_TOOLS):
                return True
            return linked and (Path.cwd().is_relative_to(real) or not os.access(real, os.W_OK))
        if not real.is_file():
            return real.exists()
        # A program that is installed elsewhere finds its libraries by its own place.
        installed = linked and os.name == "posix" and os.access(real, os.X_OK)
        return installed or (real.stat().st_size > _LARGE_FILE and not os.access(real, os.W_OK))

    def _count(self, place: Path, size: int) -> None:
        self.bytes, self._files = self.bytes + size, self._files + 1
        steps = Path(os.path.relpath(place, self.home)).parts
        self._costs[os.path.join(*steps[: steps.count(os.pardir) + 1])] += size + MOST_BYTES // MOST_FILES
        if self.bytes > MOST_BYTES or self._files > MOST_FILES:
            raise ValueError(
                f"each job works in its own copy of the current folder, which holds over the limit of "
                f"{MOST_BYTES >> 30} GiB or {MOST_FILES:,} files. {self.advice}"
            )

    @property
    def advice(self) -> str:
        return (
            f"If the program does not write to {self._costs.most_common(1)[0][0]}, the largest part, "
            "name it with --share; or work in a smaller folder"
        )


class Copy:
    """One job's copy. The caller may move its folder between runs."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._intact: dict[Path, tuple[int, ...]] = {}

    def restore(self, top: Path) -> None:
        for place, (kind, source) in self.layout.entries.items():
            if place in self._intact:
                continue
            path = top / place
            if kind == "folder":
                path.mkdir(exist_ok=True)
            elif kind == "file":
                with suppress(FileNotFoundError):
                    shutil.copy2(source, path)
            else:
                with suppress(OSError):  # Windows lets only some users make links
                    path.symlink_to(source, os.path.isdir(path.parent / source))
            with suppress(FileNotFoundError):
                self._intact[place] = _stamp(path)

    def move_out(self, top: Path, kept: Path) -> None:
        """What the run made or changed goes to `kept`. Anything above its folder goes under `_parent`."""
        before, self._intact = self._intact, {}
        for place in list(self._changes(top, Path(), before)):
            steps = Path(os.path.relpath(place, self.layout.home)).parts
            target = kept.joinpath(*("_parent" if step == os.pardir else step for step in steps))
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(top / place, target)

    def _changes(self, top: Path, folder: Path, before: dict[Path, tuple[int, ...]]) -> Iterator[Path]:
        for name in os.listdir(top / folder):
            place = folder / name
            if name == _BYTECODE and place not in before:
                shutil.rmtree(top / place)
            elif before.get(place) != (stamp := _stamp(top / place)):
                yield place
            else:
                self._intact[place] = stamp
                if not stamp:
                    yield from self._changes(top, place, before)


def _stamp(path: Path) -> tuple[int, ...]:
    """Changes with any write, and is empty for a folder. A copy keeps its source's old time until then."""
    found = path.lstat()
    if stat.S_ISDIR(found.st_mode):
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
