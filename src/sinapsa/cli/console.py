"""Results to standard output or a file, messages to standard error."""

import os
import re
import sys
from collections.abc import Iterable

from sinapsa.files import check_writable, replacing

# Control codes and direction overrides: a terminal would obey them, and they can come from any cell.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def say(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(printable(text), flush=True)  # flushed here, where Typer ends a closed pipe quietly


def write_text(blocks: Iterable[str], out: str | None) -> None:
    """Files and pipes get the exact text as UTF-8, whatever the locale."""
    if out not in (None, "-"):
        with replacing(str(out)) as file:
            file.writelines(block.encode() for block in blocks)
    elif sys.stdout.isatty():
        for block in blocks:
            show(block.removesuffix("\n"))
    else:
        sys.stdout.buffer.writelines(block.encode() for block in blocks)
        sys.stdout.buffer.flush()


def check_output(out: str | None, *inputs: str) -> None:
    """Refuse a bad output path before any work is done."""
    if out is None or out == "-":
        return
    check_writable(out)
    for path in inputs if os.path.isfile(out) else ():
        if os.path.samestat(os.stat(out), os.fstat(0) if path == "-" else os.stat(path)):
            raise ValueError(f"{out} is an input of this command; choose another name for --out")
