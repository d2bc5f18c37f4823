"""Finding a result by its name in a solver's output: after a label, or under a table's heading."""

import csv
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
    r"[.:/'_#+-]\d|#|-(?![\w>-])|[ed][-+]?(?!\w)|\s*[ed]\s*[-+]\s*\d"
    r"|\s*(?:[x*^\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}]|\*\*)\s*\d"
    r"|[\s,;|]+[-+]?\.?\d|\s*[-+]\s*[\d.]+[ij]\b",
    re.I,
)
_DELIMITERS = ";", r"\t", r"\|", ",", r"\s+", r"\s\s+"
_REMARK = re.compile(":|warn|error|note", re.I)
_RULE = re.compile(rf"(?:{_UNIT}|[\s,;|#=+*_:\N{{BOX DRAWINGS LIGHT HORIZONTAL}}-])*+")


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
        found = _occurrences(lines, _pattern(name, flags))
        if flags == re.NOFLAG and not any(one.exact for one in found):
            continue
        if chosen := _choose(found, name):
            return chosen
    return None


def _occurrences(lines: list[str], pattern: re.Pattern[str]) -> list[Found]:
    """Labels, and the last table if no whole label follows it."""
    found: list[Found] = []
    settled = False
    for row in reversed(range(len(lines))):
        if pattern.search(lines[row]):
            here = list(_labeled(lines[row], "".join(lines[row + 1 : row + 2]).strip(), pattern))
            here = here or ([] if settled else _in_table(lines, row, pattern))
            found += reversed(here)
            settled |= any(one.exact for one in here)
    return found[::-1]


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
        names = _cells(heading, delimiter)
        columns = [k for k, name in enumerate(names) if pattern.fullmatch(name)]
        if columns and (last := _last_row(lines, row, delimiter, len(names), columns[0])):
            if len(columns) > 1:
                raise FailedRunError(f"{quoted(lines[row])} has two columns called {names[columns[0]]}")
            return [Found(names[columns[0]], True, _cells(last, delimiter)[columns[0]], last)]
    return []


def _last_row(lines: list[str], heading: int, delimiter: str, width: int, column: int) -> str:
    """Or "" if no table lies there. Doubt about where it ends is a failure, since an earlier row is stale."""
    last, numbered, broken = "", False, False
    for row in range(heading + 1, len(lines)):
        # Fortran fills a field that overflows with asterisks, which is no rule under the table.
        if _RULE.fullmatch(line := lines[row]) and not (last and re.search(r"\*\s+\*\*", line)):
            continue
        numeric = [bool(NUMBER.match(cell) or set(cell) == {"*"}) for cell in _cells(line, delimiter)]
        fits, mostly = len(numeric) == width, 2 * sum(numeric) >= len(numeric)
        if fits and (numeric[column] or mostly or (numbered and numeric[0])):
            if broken or (last and numeric[0] != numbered):
                break
            last, numbered = line, numeric[0]
        elif not last:
            if not (fits and row == heading + 1):  # units may stand under the names
                return ""
        elif not broken and (all(numeric) or (numbered and numeric[0] and 2 * sum(numeric) > len(numeric))):
            break
        elif fits and not any(numeric) and not _REMARK.search(line):
            return last  # another table begins
        else:
            broken = True
    else:
        return last
    raise FailedRunError(
        f"it is unclear whether the table {quoted(lines[heading])} goes on to {quoted(line)}"
    )


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip(" |")
    cells = re.split(delimiter, line)
    if '"' in line and len(delimiter) == 1:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip().strip("\"'") for cell in cells]
