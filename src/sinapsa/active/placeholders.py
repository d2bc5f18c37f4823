"""Writing a point into a program's arguments and input decks, as plain text."""

import json
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sinapsa.active.box import Box, Rows
from sinapsa.active.workspace import within_folder

MOST_TEMPLATE_BYTES = 64 * 2**20
_FORMAT = r"(?=[^}])[<>^]?[-+ ]?#?\d{0,3}(?:\.\d{1,2})?[deEfgGs]?"
_WORD = r"[^\W\d]\w*"
# The most that a format may move a value, as a share of its range.
_MOST_ROUNDING = 1e-3


class Template(NamedTuple):
    source: str
    name: str
    """Its path in a run's folder."""
    text: str
    encoding: str

    @classmethod
    def read(cls, given: str) -> "Template":
        """From FILE, or FILE=NAME for a deck that the program knows by another name."""
        source, _, name = (given, "", "") if os.path.exists(given) else given.partition("=")
        if os.path.getsize(source) > MOST_TEMPLATE_BYTES or not os.path.isfile(source):
            raise ValueError(
                f"a template is a file of up to {MOST_TEMPLATE_BYTES >> 20} MiB; {source} is not"
            )
        with open(source, "rb") as file:
            content = file.read()
        # Bytes that are not UTF-8 pass through unchanged, so only wide encodings need to be known.
        encoding = json.detect_encoding(content)
        try:
            text = content.decode(encoding, "surrogateescape")
        except UnicodeError:
            raise ValueError(f"the template {source} is not text") from None
        if name and not within_folder(name):
            raise ValueError(f"a filled template goes in its run's folder, so it cannot be {name}")
        return cls(source, within_folder(name or source) or os.path.basename(source), text, encoding)

    def redirect(self, word: str) -> str:
        """An argument that names the template by a path from elsewhere must name the filled deck."""
        option, sign, value = word.partition("=")
        for start, path in ("", word), (option + sign, value):
            elsewhere = (
                os.path.isabs(path) or os.pardir in Path(path).parts or self.name != within_folder(path)
            )
            with suppress(OSError, ValueError):
                if elsewhere and os.path.samefile(path, self.source):
                    return start + self.name
        return word

    def write(self, folder: Path, text: str) -> None:
        path = folder / self.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(self.encoding, "surrogateescape"))
        # The deck may be the program itself.
        path.chmod(os.stat(self.source).st_mode | stat.S_IWUSR)


class Placeholders:
    """{name} or {name:format} for each input.

    If `strict`, any other {word} is a mistake, {{word}} stands for it, and ${word} is left to a shell script.
    """

    def __init__(self, box: Box, strict: bool) -> None:
        self.box, self.names = box, list(box.names or ())
        known = "|".join(map(re.escape, self.names))
        field = rf"\{{(?P<name>{known}{f'|{_WORD}' * strict})(?::(?P<format>{_FORMAT}))?\}}"
        escape = rf"\{{(?P<literal>\{{(?!(?:{known})[:}}]){_WORD}(?::{_FORMAT})?\}})\}}|(?<!\$)"
        self._pattern = re.compile(escape * strict + field)
        self._formats: dict[int, list[str | None]] = {}

    def check(self, arguments: Sequence[str], templates: Iterable[Template]) -> None:
        """Every input must be used, and be written faithfully anywhere in its range."""
        texts = [(word, None) for word in arguments] + [(one.text, one.source) for one in templates]
        fields = set()
        for text, source in texts:
            for found in self._pattern.finditer(text):
                if found["name"] in self.names:
                    fields.add((self.names.index(found["name"]), found["format"]))
                elif found["name"]:
                    line = text.count("\n", 0, found.start()) + 1
                    raise ValueError(
                        f"{f'line {line} of {source}' if source else 'an argument'} holds {found[0]}, but "
                        f"the inputs are {', '.join(self.names)}; add it to --bounds, "
                        f"or write {{{found[0]}}} to keep it as text"
                    )
        for k, name in enumerate(self.names):
            if not any(k == used for used, _ in fields):
                where = "argument of the program" + " or template" * (len(texts) > len(arguments))
                raise ValueError(f"no {where} holds {{{name}}}, so it would never see {name}")
        for k, form in sorted(fields, key=str):
            if form:
                self._check_format(k, form)
            if not self.box.discrete[k]:
                self._formats.setdefault(k, []).append(form)

    def rounded(self, x: Rows) -> Rows:
        """The point that the program sees, once `check` has found the formats. The finest one counts."""
        x = x.copy()
        for k, forms in self._formats.items():
            written = np.array([float(self._spelled(x, k, form)) for form in forms])
            x[k] = float(written[np.abs(written - x[k]).argmin()].clip(self.box.low[k], self.box.high[k]))
        return x

    def _check_format(self, k: int, form: str) -> None:
        box, field = self.box, f"{{{self.names[k]}:{form}}}"
        unit = np.tile(np.linspace(0, 1, 212)[:, None], box.inputs)
        X = box.raw(unit)
        try:
            texts = [self._spelled(x, k, form) for x in X]
        except ValueError as error:
            raise ValueError(f"{field} cannot write this input: {error}") from None
        if not box.categorical[k]:
            written = box.numbers(X)
            written[:, k] = list(map(float, texts))
            with np.errstate(all="ignore"):
                moves = np.abs(box.unit(written) - box.unit(X))[:, k]
            if not moves.max() <= _MOST_ROUNDING:
                row = int(moves.argmax())
                raise ValueError(f"{field} writes {X[row, k]:g} as {texts[row].strip()}; give it more digits")

    def _spelled(self, x: Rows, k: int, form: str | None) -> str:
        value: Any = x[k] if self.box.categorical[k] else (int if self.box.discrete[k] else float)(x[k])
        text = format(value, form or "")
        # In a deck of fixed columns, a longer field would shift the next ones.
        width = int(re.findall(r"\d+|$", (form or "").partition(".")[0])[0] or 0)
        if len(text) > width > 0 or (isinstance(value, str) and value not in text):
            raise ValueError(f"{value!r} does not fit the format {form}")
        return text

    def fill(self, text: str, x: Rows) -> str:
        """In one pass, so that a label with braces in it stays as it is."""

        def value(found: re.Match[str]) -> str:
            if not found["name"]:
                return found["literal"]
            return self._spelled(x, self.names.index(found["name"]), found["format"])

        return self._pattern.sub(value, text)
