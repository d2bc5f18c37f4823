"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown = ContextVar("progress_shown", default=False)


@contextmanager
def showing_progress(verbose: bool) -> Iterator[None]:
    """Turn on the bars of all work inside the block, so that no solver needs a `verbose` argument."""
    token = _shown.set(bool(verbose) or _shown.get())
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def stage(description: str) -> Iterator[Callable[[float], None]]:
    """One bar. Call the yielded function with the fraction done. Stages inside it stay silent."""
    if not _shown.get():
        yield lambda fraction: None
        return

    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        console.print(f"{description}...", markup=False, highlight=False)
    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    token = _shown.set(False)
    try:
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(description, total=1.0)
            yield lambda fraction: bar.update(task, completed=fraction)
    finally:
        _shown.reset(token)
