"""Numbers as programs print them. What could be read in two ways fails the run, and is never guessed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sinapsa.active.calls import FailedRunError

# Fortran drops the E from an exponent of three digits.
NUMBER = re.compile(
    r"[-+]?(?:\d*\.\d+[-+]\d{3}(?![\d.])|(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|(?:nan|inf(?:inity)?)\b)",
    re.I | re.A,
)
LABEL = re.compile(r"\b([^\W\d]\w*)\s*=")
COMMA_ADVICE = "may have a decimal comma; print a point, and spaces between numbers"
_INVISIBLE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|[\0\x1a\ufeff\u200b]")
_LONGEST_LINE = 2**16


def lines_of(content: bytes, decimal_comma: bool = False) -> list[str]:
    """Those that are not blank. A JSON document becomes a line of `path = value` for each of its values."""
    wide = 3 * content.count(0) > len(content)
    text = _INVISIBLE.sub("", content.decode(json.detect_encoding(content) if wide else "utf-8", "replace"))
    text = text.replace("\N{MINUS SIGN}", "-").strip()
    text = re.sub(r"np\.float\d\d\(([^()]*)\)", r"\1", text)
    if text[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return list(_flattened(json.loads(text), ""))
    if decimal_comma:
        # A point is then a separator of thousands or a slip, and either way no part of a number.
        text = re.sub(r"(?<=\d)[.,](?=\d)", lambda mark: "." if mark[0] == "," else "'", text)
    return [line for line in text.splitlines() if line.strip()]


def _flattened(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _flattened(part, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(part, dict) for part in value):
        for part in value:
            yield from _flattened(part, path)
    else:
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"{path} = {text}" if path else text


def to_float(word: str) -> float:
    return float(re.sub(r"[dD]|(?<=\d)(?=[-+])", "e", word))


def quoted(line: str) -> str:
    return repr(line.strip()[:200])


def numbers_in(line: str) -> list[float]:
    """A line that holds only numbers, brackets and labels like `drag=`."""
    words = re.findall(r"[^\s,;()\[\]]+", LABEL.sub(" ", line)) if len(line) < _LONGEST_LINE else []
    # Picking the digits out of "error 42" would put rubbish into the model.
    if not words or not all(map(NUMBER.fullmatch, words)):
        raise FailedRunError(f"its last line is not a list of numbers: {quoted(line)}")
    if "." not in line and re.search(r"\d,\d", line):
        raise FailedRunError(f"{quoted(line)} {COMMA_ADVICE}")
    if re.search(r"(?:^|[\s;=])[-+]?\d+,\d", line) and re.search(r"\d[\s;]+[-+.\d]", line):
        raise FailedRunError(f"{quoted(line)} has commas within its numbers; print them without")
    return list(map(to_float, words))
