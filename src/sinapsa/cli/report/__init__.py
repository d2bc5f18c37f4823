"""`--report`: one self-contained HTML page for each command. The wording is in `templates`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from sinapsa.cli.console import say

Report = Annotated[
    str | None, Option(metavar="FILE.html", help="Also write a page with pictures, to read in a browser.")
]


def check_report(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report takes a name such as report.html, not {path!r}")


@contextmanager
def reporting(path: str, saved: str | None = None) -> Iterator[None]:
    """Around the last step of a command, so that a failure there can say that nothing else is lost."""
    try:
        yield
    except Exception:
        say(f"The report could not be written{f', but {saved} was saved' if saved else ''}.")
        raise
    say(f"Wrote {path}.")
