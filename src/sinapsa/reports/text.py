"""Text that is safe to show or to parse."""

import json
import math
import re
from typing import Any

# Control codes and direction overrides: a terminal would obey them, and they can come from any cell.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def json_text(value: Any) -> str:
    return json.dumps(_strict(value), indent=2)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity, and no NumPy values."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
