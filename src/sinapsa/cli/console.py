"""Results to standard output or a file, messages to standard error."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from sinapsa.files import check_writable, replacing
from sinapsa.reports.text import printable


def say(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def _printing() -> Iterator[None]:
    """Typer ends a closed pipe quietly, but Windows reports one as an invalid argument."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


@_printing()
def show(text: str) -> None:
    print(printable(text), flush=True)


def write_text(blocks: Iterable[str], out: str | None) -> None:
    """Files and pipes get the exact text as UTF-8, whatever the locale."""
    if out not in (None, "-"):
        with replacing(str(out)) as file:
            file.writelines(block.encode() for block in blocks)
    elif sys.stdout.isatty():
        for block in blocks:
            show(block.removesuffix("\n"))
    else:
        for block in blocks:
            with _printing():
                sys.stdout.buffer.write(block.encode())
                sys.stdout.buffer.flush()


def check_outputs(inputs: Iterable[str | None], **outputs: str | None) -> None:
    """Refuse a bad path before any work is done. The keywords are the options' names."""
    sources = [path for path in inputs if path]
    taken = set()
    for option, path in outputs.items():
        if path is None or path == "-":
            continue
        check_writable(path)
        place = os.path.realpath(path).casefold()  # Windows and macOS ignore letter case
        if place in taken:
            raise ValueError(f"{path} is another output of this command; choose another name for --{option}")
        taken.add(place)
        for source in sources if os.path.isfile(path) else ():
            if os.path.samestat(os.stat(path), os.fstat(0) if source == "-" else os.stat(source)):
                raise ValueError(f"{path} is an input of this command; choose another name for --{option}")


@contextmanager
def progress(description: str, wanted: bool, out: str | None) -> Iterator[Callable[[float], None]]:
    """A bar, unless the results are being printed on the same screen."""
    from sinapsa.compute.progress import showing_progress, stage

    printing = out in (None, "-") and sys.stdout.isatty()
    with showing_progress(wanted and not printing), stage(description) as advance:
        yield advance
