"""What C and Python write alike."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

CHOICE, COMPARISON, SUM, PRODUCT, SIGN, ATOM = range(6)
_OPERATORS = {
    "less": ("<", COMPARISON),
    "equal": ("==", COMPARISON),
    "add": ("+", SUM),
    "sub": ("-", SUM),
    "mul": ("*", PRODUCT),
    "div": ("/", PRODUCT),
}
WIDTH = 100


class Code(NamedTuple):
    text: str
    binding: int = ATOM

    def bound(self, binding: int) -> str:
        """In brackets, unless it binds at least this tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


def number(value: float) -> Code:
    text = repr(float(value))
    return Code(text, SIGN if text.startswith("-") else ATOM)


def operation(op: str, function: str, operands: Sequence[Code]) -> Code:
    """With an operator if there is one, and else as a call of `function`."""
    if op == "neg":
        return Code(f"-{operands[0].bound(ATOM)}", SIGN)
    if op in _OPERATORS:
        (symbol, binding), (left, right) = _OPERATORS[op], operands
        # Rounding depends on the grouping, so a + (b + c) keeps its brackets.
        return Code(f"{left.bound(binding)} {symbol} {right.bound(binding + 1)}", binding)
    return Code(f"{function}({', '.join(operand.text for operand in operands)})")


def listed(items: Sequence[str], indent: str = "    ", per_line: int = 4) -> str:
    """Lines of a few items each."""
    lines = (", ".join(items[at : at + per_line]) for at in range(0, len(items), per_line))
    return indent + f",\n{indent}".join(lines)


def wrapped(paragraphs: Iterable[str]) -> list[str]:
    """Long lines broken at spaces, and continued further in if they are indented."""
    options = {"break_long_words": False, "break_on_hyphens": False}
    return [
        line
        for text in paragraphs
        for line in textwrap.wrap(text, WIDTH, subsequent_indent=" " * 6 * text.startswith(" "), **options)  # type: ignore[arg-type]
        or [""]
    ]
