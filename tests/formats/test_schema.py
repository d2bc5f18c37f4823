"""What is written is what the manual says, so a changed attribute cannot change the format unnoticed."""

import inspect
import re
import runpy
from pathlib import Path
from pkgutil import resolve_name

import sinapsa
from sinapsa.storage.classes import CLASSES
from sinapsa.storage.tree import flatten

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs" / "model-schema.md").read_text(encoding="utf-8")
# A trailing ? marks a field that only some fits have.
SCHEMA = {name: fields.split() for name, fields in re.findall(r"^\| `(\w+)` \|(?: `(.*)`)? \|$", PAGE, re.M)}


def entries(node):
    if isinstance(node, dict) and "class" in node:
        yield node["class"], set(node["state"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from entries(child)


def check(model):
    for name, fields in entries(flatten(model)[0]):
        kind = resolve_name(CLASSES[name])
        parameters = set(inspect.signature(kind).parameters) if hasattr(kind, "get_params") else set()
        required = {field for field in SCHEMA[name] if not field.endswith("?")} | parameters
        assert required <= fields <= required | {field.rstrip("?") for field in SCHEMA[name]}, name


def test_every_class_is_listed():
    assert set(SCHEMA) == set(CLASSES)


def test_new_models_follow_the_schema():
    for _, model in runpy.run_path(HERE / "write.py")["models"]():
        check(model)


def test_upgraded_models_follow_the_schema():
    for path in HERE.glob("*/*.npz"):
        check(sinapsa.load(path))
