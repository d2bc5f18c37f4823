"""Finding a result by its name in a solver's output: after a label, or under a table's heading."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sinapsa.active.calls import FailedRunError
from sinapsa.active.printed import COMMA_ADVICE, NUMBER, quoted, to_float

_UNIT = r"\s*(?:\([^()]{0,20}\)|\[[^][]{0,20}\])"
# After a name come any more of its label, and then a sign; or only a gap, if a number follows.
_SIGN = re.compile(rf"""((?:{_UNIT})?)["']?[\s.]*(?:=>|->|:=|==|[=:>])\s*["']?""")
_GAP = re.compile(
    rf"""((?:{_UNIT})?)["']?(?:\s+is\s+|\s*[,;|]\s*|[\s.]*\.\.\s+|\s+)["']?(?=[-+.\d*]|nan\b|inf\b)""", re.I
)
# The words before a name that belong to its label. Those straight after a number are that number's unit.
_WORDS_BEFORE = re.compile(r"(?:^\s*[#!%]\s*)?(?:[^\W\d]\w*(?:\. ?|[ /-]))*$")
_AFTER_A_VALUE = re.compile(r"[=:]\s*[-+.\d][\w.+-]* ?$")
# What would make a number another number, were it read too.
_MORE_OF_IT = re.compile(
    r"[.:/'_#+-]\d|#|[ed][-+]?(?!\w)|\s*[ed]\s*[-+]\s*\d"
    r"|\s*(?:[x*^\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}]|\*\*)\s*\d"
    r"|[\s,;|]+[-+]?\.?\d|\s*[-+]\s*[\d.]+[ij]\b",
    re.I,
)
_DELIMITERS = ";", r"\t", r"\|", ",", r"\s+", r"\s\s+"
_RULE = re.compile(rf"(?:{_UNIT}|[\s,;|#=+*_:\N{{BOX DRAWINGS LIGHT HORIZONTAL}}-])*")


class Found(NamedTuple):
    label: str
    """The whole of it, such as "max sag" for the name sag."""
    exact: bool
    text: str
    """From the value on."""
    line: str

    def value(self) -> tuple[float, str]:
        """With any unit."""
        number = NUMBER.match(self.text)
        if not number:
            raise FailedRunError(f"{self.label} is no number in {quoted(self.line)}")
        rest = self.text[number.end() :]
        if re.match(r",\d", rest):
            raise FailedRunError(f"{quoted(self.line)} {COMMA_ADVICE}")
        if _MORE_OF_IT.match(rest):
            raise FailedRunError(f"{self.label} is not one plain number in {quoted(self.line)}")
        unit = re.match(r" ?([^\W\d]+)\b(?!\s*[=:])", rest)
        return to_float(number[0]), unit[1] if unit else ""


def find_named(lines: list[str], name: str) -> Found | None:
    """The last value of this name. Letter case counts only if it has to, and `_` also matches a space."""
    for flags in re.NOFLAG, re.IGNORECASE:
        pattern = _pattern(name, flags)
        found = [
            one
            for row, line in enumerate(lines)
            if pattern.search(line)
            for one in list(_labeled(line, "".join(lines[row + 1 : row + 2]).strip(), pattern))
            or _in_table(lines, row, pattern)
        ]
        if flags == re.NOFLAG and not any(one.exact for one in found):
            continue
        if chosen := _choose(found, name):
            return chosen
    return None


def heads_last_line(lines: list[str], name: str) -> bool:
    """Whether the last line is a row of a table that has a column of this name."""
    pattern = _pattern(name, re.IGNORECASE)
    rows = [row for row, line in enumerate(lines) if pattern.search(line)]
    with suppress(FailedRunError):
        return any(one.line is lines[-1] for row in rows[-1:] for one in _in_table(lines, row, pattern))
    return False


def _pattern(name: str, flags: int) -> re.Pattern[str]:
    words = r"[\s_]+".join(map(re.escape, re.split(r"[\s_]+", name)))
    return re.compile(rf"(?<!\w){words}(?!\w)", flags)


def _choose(found: list[Found], name: str) -> Found | None:
    exact = [one for one in found if one.exact]
    # A name that is printed again and again is a history, and a longer label after it may be the final value.
    if exact and (len(exact) == 1 or found[-1].exact):
        rivals = exact
    else:
        rivals = found[len(found) - found[::-1].index(exact[-1]) - 1 :] if exact else found
    labels = {one.label.lower(): one for one in rivals if NUMBER.match(one.text)}
    if len({one.text.split()[0] for one in labels.values()}) > 1:
        listed = " or ".join(repr(one.label) for one in list(labels.values())[:4])
        raise FailedRunError(f"{name} could be {listed}; give --target the whole label")
    # Prose such as "computing mass: done" is no result, but a result that has turned to asterisks is.
    return next((one for one in reversed(rivals) if one.label.lower() in labels or one.exact), None)


def _labeled(line: str, below: str, pattern: re.Pattern[str]) -> Iterator[Found]:
    for name in pattern.finditer(line):
        if link := _SIGN.match(line, name.end()) or _GAP.match(line, name.end()):
            start = line[max(0, name.start() - 100) : name.start()]
            words = next(_WORDS_BEFORE.finditer(start))
            before = words[0].lstrip()
            if _AFTER_A_VALUE.search(start, 0, words.start()):
                before = before.partition(" ")[2]
            label, text = f"{before}{name[0]}{link[1]}", line[link.end() : link.end() + 200]
            text = text or (below if NUMBER.fullmatch(below) else "")
            if (text or not before) and not start.endswith("</"):
                yield Found(label, not before, text, line[max(0, name.start() - 100) :][:300])


def _in_table(lines: list[str], row: int, pattern: re.Pattern[str]) -> list[Found]:
    """The cell in the last of the rows under this line, if it is a heading with the name in it."""
    heading = re.sub(_UNIT, "", lines[row].lstrip("#%! \t"))
    for delimiter in _DELIMITERS:
        names, last = _cells(heading, delimiter), None
        columns = [k for k, name in enumerate(names) if pattern.fullmatch(name)]
        for below in range(row + 1, len(lines) if columns else 0):
            cells = _cells(line := lines[below], delimiter)
            numeric = [bool(NUMBER.match(cell)) or set(cell) == {"*"} for cell in cells]
            if len(cells) == len(names) and (numeric[columns[0]] or 2 * sum(numeric) >= len(cells)):
                last = Found(names[columns[0]], True, cells[columns[0]], line)
            elif last and all(numeric):
                raise FailedRunError(f"the table under {quoted(heading)} has an odd row: {quoted(line)}")
            elif not _RULE.fullmatch(line) and (last or below > row + 1 or len(cells) != len(names)):
                break
        if last and len(columns) > 1:
            raise FailedRunError(f"{quoted(lines[row])} has two columns called {last.label}")
        if last:
            return [last]
    return []


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip().strip("\"'") for cell in re.split(delimiter, line.strip(" |"))]
