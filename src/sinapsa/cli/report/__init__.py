"""`--report`: one self-contained HTML page for each command. The wording is in `templates`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from sinapsa.cli.console import check_output, say

Report = Annotated[
    str | None, Option(metavar="FILE.html", help="Also write a page with pictures, to read in a browser.")
]


def check_report(path: str | None, inputs: list[str | None], outputs: list[str | None]) -> None:
    """Refuse a bad name before any work is done."""
    if path is None:
        return
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report takes a name such as report.html, not {path!r}")
    if os.path.realpath(path).casefold() in [os.path.realpath(out).casefold() for out in outputs if out]:
        raise ValueError(f"{path} is another output of this command; choose another name for --report")
    try:
        check_output(path, *filter(None, inputs))
    except ValueError as error:
        raise ValueError(str(error).replace("for --out", "for --report")) from None


@contextmanager
def reporting(path: str, saved: str | None = None) -> Iterator[None]:
    """Around the last step of a command, so that a failure there can say that nothing else is lost."""
    try:
        yield
    except Exception:
        say(f"The report could not be written{f', but {saved} was saved' if saved else ''}.")
        raise
    say(f"Wrote {path}.")
