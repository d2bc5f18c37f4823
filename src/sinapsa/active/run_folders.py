"""A numbered folder for each run, which keeps its log and the files that it wrote."""

import filecmp
import json
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from sinapsa.active.box import Box, Rows
from sinapsa.active.checkpoint import Run
from sinapsa.active.workspace import RUN_INDEX, Copy, Layout, within_folder

LOG = "sinapsa.log"
_LIVE = "sinapsa-running"


class RunFolders:
    """Use it in a `with` block, from any thread. Without a `layout`, runs work in the current folder.

    A run that succeeds and leaves no file leaves no folder. No folder is ever used twice.
    """

    def __init__(self, root: str, layout: Layout | None, earlier_runs: int) -> None:
        self.root, self.layout = Path(root), layout
        index = self.root / RUN_INDEX
        if os.path.lexists(root) and not index.exists() and (not self.root.is_dir() or os.listdir(root)):
            raise ValueError(f"the runs' files would go in {root}, which holds something else; change --out")
        self.earlier_runs = earlier_runs
        self._lock = threading.Lock()
        self._numbers: Iterator[int] | None = None
        self._spare: list[tuple[Copy, Path]] = []
        self._by_point: dict[str, list[str]] = defaultdict(list)
        for line in index.read_bytes().splitlines() if index.exists() else ():
            with suppress(ValueError, TypeError, LookupError):  # a kill can cut a line short
                record = json.loads(line)
                self._by_point[json.dumps(record["x"])].append(str(record["folder"]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _copy, place in self._spare:
            shutil.rmtree(place, ignore_errors=True)
        with suppress(OSError):
            if self._numbers and os.listdir(self.root) == [RUN_INDEX]:
                (self.root / RUN_INDEX).unlink()
                self.root.rmdir()

    def new(self) -> Path:
        with self._lock:
            # Not before the first run, when the checkpoint's lock shows that no other process works here.
            self._numbers = self._numbers or self._open()
            folder = self.root / f"{next(self._numbers):04}"
        folder.mkdir()
        return folder

    def _open(self) -> Iterator[int]:
        self.root.mkdir(exist_ok=True)
        (self.root / RUN_INDEX).touch()
        # A killed job leaves its copies behind.
        finished = {name for names in self._by_point.values() for name in names}
        for abandoned in [*self.root.glob(f"{_LIVE}-*"), *self.root.glob(f"*/{_LIVE}")]:
            if abandoned.parent.name not in finished:
                shutil.rmtree(abandoned, ignore_errors=True)
        taken = [int(name) for name in os.listdir(self.root) if name.isdecimal()]
        return count(max([self.earlier_runs, *taken]) + 1)

    @contextmanager
    def working(self, folder: Path, results: Sequence[str]) -> Iterator[Path]:
        """Where the program runs. The `results` are not there beforehand, and are in `folder` afterwards."""
        if self.layout is None:
            with _set_aside(results, folder):
                yield Path.cwd()
            return
        live = folder / _LIVE
        with self._lock:
            copy, place = self._spare.pop() if self._spare else (Copy(self.layout), None)
        if place:
            place.rename(live)
        live.mkdir(exist_ok=True)
        copy.restore(live)
        try:
            yield (live / self.layout.home).absolute()
        finally:
            # A copy that cannot be tidied stays where it is, and the run still counts.
            with suppress(OSError):
                copy.move_out(live, folder)
                place = live.rename(self.root / f"{_LIVE}-{folder.name}")
                with self._lock:
                    self._spare.append((copy, place))

    def settle(self, folder: Path, x: Rows, failed: bool) -> None:
        """Note which point the folder is for, or remove it if it holds nothing of interest."""
        with suppress(OSError), self._lock:
            if empty := not failed and os.listdir(folder) == [LOG]:
                shutil.rmtree(folder)
            point, name = x.tolist(), "" if empty else folder.name
            self._by_point[json.dumps(point)].append(name)
            with open(self.root / RUN_INDEX, "a", encoding="utf-8") as index:
                index.write(json.dumps({"x": point, "folder": name}) + "\n")

    def of(self, points: Sequence[Rows]) -> list[str]:
        """The folder of each of a job's runs, or "". Where a point was run again, the latest ones count."""
        with self._lock:
            left = {point: list(names) for point, names in self._by_point.items()}
        names = [(left.get(json.dumps(x.tolist())) or [""]).pop() for x in reversed(points)]
        return [name and str(self.root / name) for name in reversed(names)]


def mixed_up(runs: Sequence[Run], box: Box, jobs: int) -> int:
    """How many runs seem to have read another's files, which no folder can prevent for an absolute path.

    Distant points then share an answer, but unlike those on a plateau only if they ran at the same time.
    """
    alike = defaultdict(list)
    for number, run in enumerate(runs):
        if run.y is not None:
            alike[run.y.tobytes()].append(number)
    groups = [
        numbers
        for numbers in alike.values()
        if numbers[1:] and np.ptp(box.unit(np.array([runs[k].x for k in numbers])), axis=0).max() > 0.01
    ]
    together = [numbers for numbers in groups if numbers[-1] - numbers[0] < 2 * jobs]
    return sum(len(numbers) - 1 for numbers in together) if len(together) > max(2, 0.8 * len(groups)) else 0


@contextmanager
def _set_aside(results: Sequence[str], folder: Path) -> Iterator[None]:
    """In the current folder, an earlier file must not pass for this run's, and must not be lost either."""
    paths = [Path(os.path.realpath(name)) for name in results]
    kept = [folder / (within_folder(name) or os.path.basename(name)) for name in results]
    for path, copy in zip(paths, kept, strict=True):
        if path.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, f"{copy}.before")
    try:
        yield
    finally:
        for path, copy in zip(paths, kept, strict=True):
            with suppress(OSError):
                if path.exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, copy)
                    # The last run's own folder has that one already.
                    last = folder.with_name(f"{int(folder.name) - 1:04}") / copy.relative_to(folder)
                    if filecmp.cmp(last, f"{copy}.before", shallow=False):
                        os.remove(f"{copy}.before")
                else:
                    shutil.move(f"{copy}.before", path)
