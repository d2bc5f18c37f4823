"""Damaged tables and model files give a result or a clear error, under a cap on memory and time.

A longer run: `python tests/test_fuzz.py tables|models FIRST_SEED LAST_SEED`. It prints each seed before
trying it, so the last one printed is the cause of a crash.
"""

import contextlib
import datetime
import faulthandler
import io
import json
import os
import random
import runpy
import subprocess
import sys
import tempfile
import warnings
import zipfile
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sinapsa
from sinapsa.cli import main
from sinapsa.tables import decoding
from sinapsa.tables.reader import read_table
from sinapsa.tables.training import training_set
from sinapsa.tables.writer import csv_text

FORMATS = Path(__file__).resolve().parent / "formats"
MAX_BYTES, MAX_SECONDS = 2**32, 120  # the first seed of a kind may have to compile


@pytest.mark.parametrize(("kind", "count"), [("tables", 200), ("models", 150)])
def test_every_outcome_is_clear(kind, count):
    run = subprocess.run([sys.executable, __file__, kind, "0", str(count)], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-300:] + run.stderr[-3000:]
    assert "read" in run.stdout
    assert "refused" in run.stdout


@cache
def sound_tables():
    frame = pd.DataFrame({"x": np.arange(450) / 8, "metal": ["tin", 'zinc, "é"', None] * 150})
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=450), y=np.arange(450) % 7)
    book, files = openpyxl.Workbook(), [io.BytesIO() for _ in range(5)]
    for row in ["x", "day", "y"], *([i / 2, datetime.date(2024, 1, i + 1), i] for i in range(5)):
        book.active.append(row)
    book.save(files[0])
    frame[:9].set_index("day").to_parquet(files[1], compression=None)
    frame.rename_axis("row").to_parquet(files[2])
    np.save(files[3], frame[["x", "y"]][:5])
    np.save(files[4], frame[:3].to_records(column_dtypes={"metal": "U9"}))
    european = frame[9:18].to_csv(sep=";", decimal=",", date_format="%d.%m.%Y")
    texts = frame.to_csv().encode(), european.encode("utf-16"), f"Title\n\n{european}".encode("cp1252")
    return [*(file.getvalue() for file in files), *texts, b"# x y\n" + b"1.5  2\n3 4e1\n" * 250]


WORDS = [b'"', b"\n", b",", b";", b" ", b"#", b"\0", b"\xff" * 4, b"-1", b"9" * 20, b"1e999", b"31/02/24"]
WORDS += [b"XFD1048576", b"CV900000", b"(", b"null", b"\r", "\u0663\u00b2".encode()]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        # Both ends hold what describes the rest.
        at = chance.choice(
            [chance.randrange(len(content) + 1), chance.randrange(128), -chance.randrange(1, 999)]
        )
        word = chance.choice([*WORDS, b"", *(chance.randbytes(1) for _ in WORDS)])
        content[at : at + chance.choice([len(word), len(word), len(word), 0, 2, 10**6])] = word
    return bytes(content)


def try_table(chance):
    content = chance.choice(sound_tables())
    if content.startswith(b"PK") and chance.random() < 0.9:  # past the archive's checksums
        with zipfile.ZipFile(io.BytesIO(content)) as sound, zipfile.ZipFile("data", "w") as archive:
            chosen = chance.choice([*sound.namelist(), *["xl/worksheets/sheet1.xml"] * 9])
            for name in sound.namelist():
                archive.writestr(
                    name, damaged(sound.read(name), chance) if name == chosen else sound.read(name)
                )
    else:
        Path("data").write_bytes(damaged(content, chance))
    decoding.FIRST_PIECE = decoding.PIECE = chance.choice([500, 2**16])
    try:
        table = read_table("data", as_text=chance.random() < 0.5)
        csv_text([(name, table.cells[i]) for i, name in enumerate(table.columns)])
        training_set(table, [len(table.columns) - 1])
    except (ValueError, MemoryError) as error:
        # Our own messages name the file or a column, and none is a library's subclass.
        if type(error).__module__.startswith(("pyarrow", "pandas")) or not (
            "data" in str(error) or "'" in str(error)
        ):
            raise
        return "refused"
    return "read"


def changed_array(array, chance):
    changes = [
        lambda: array[:-1],
        lambda: array[..., :-1],
        lambda: array[:0],
        lambda: array.ravel(),
        lambda: array.T,
        lambda: array[None],
        lambda: np.concatenate([array, array]),
        lambda: array.astype(chance.choice(["f4", "i8", "i1", ">f8", "U3", "c16", "?"])),
        lambda: np.full_like(array, chance.choice([0, -1, 10**9, np.nan, np.inf])),
    ]
    try:
        return chance.choice(changes)()
    except (ValueError, IndexError, OverflowError):
        return np.zeros(0)


def places(node):
    """Each (container, key) in a model's tree."""
    for key, item in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(item, dict | list) and "array" not in item:
            yield from places(item)


def forge(source, chance):
    """Change one entry of a model file, and mend the checksum that would give it away."""
    with np.load(source) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    entries = list(places(header["model"]))
    holding_arrays = [(n, k) for n, k in entries if isinstance(n[k], dict) and "array" in n[k]]
    node, key = chance.choice(chance.choice([entries, holding_arrays or entries]))
    value = node[key]
    if (node, key) in holding_arrays and chance.random() < 0.8:
        array = arrays["forged"] = changed_array(arrays[value["array"]], chance)
        node[key] = {"array": "forged", "dtype": array.dtype.str, "shape": list(array.shape)}
    elif chance.random() < 0.2:
        del node[key]
    elif type(value) is int and chance.random() < 0.7:
        node[key] = chance.choice([0, -1, value + 1, value - 1, 10**6, 10**12])
    else:
        other, its_key = chance.choice(entries)
        node[key] = chance.choice(
            [None, "text", 1.5, 0, [], {"float": "nan"}, json.loads(json.dumps(other[its_key]))]
        )
    header["checksum"] = zlib.crc32(json.dumps(header["model"], sort_keys=True).encode())
    np.savez("model.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@cache
def released():
    return runpy.run_path(FORMATS / "write.py")


def try_model(chance):
    source = chance.choice(sorted(FORMATS.glob("*/*.npz")))
    if chance.random() < 0.05:
        Path("model.npz").write_bytes(damaged(source.read_bytes(), chance))
    else:
        forge(source, chance)
    try:
        model = sinapsa.load("model.npz")
    except ValueError as error:
        if "model.npz" not in str(error):
            raise
        return "refused"
    with contextlib.suppress(Exception):  # in Python, a forged model may raise anything, but must not crash
        released()["answers"](model)
    rows = released()["TABLE"] if source.stem == "table" else pd.DataFrame(released()["X"]).add_prefix("c")
    rows[:5].to_csv("rows.csv", index=False, header=source.stem == "table")
    predict = ["predict", "model.npz", "rows.csv", "--out", "out.csv"]
    others = (
        ["grid", "model.npz", "--size", "3", "--out", "out.csv"],
        ["export", "model.npz", "--out", "out.c"],
    )
    for command in ["info", "model.npz"], predict, [*predict, "--gradient"], [*predict, "--std"], *others:
        said = io.StringIO()
        with (
            contextlib.redirect_stderr(said),
            contextlib.redirect_stdout(said),
            contextlib.suppress(SystemExit),
        ):
            main(command)
        assert "unexpected" not in said.getvalue(), f"{source.name}, {command}: {said.getvalue()}"
    return "read"


def run_seeds(kind, seeds):
    warnings.simplefilter("ignore")
    faulthandler.enable()
    if sys.platform == "linux":
        import psutil

        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + MAX_BYTES,) * 2)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed in seeds:
            print(seed, end=" ", flush=True)
            faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
            print({"tables": try_table, "models": try_model}[kind](random.Random(seed)))


if __name__ == "__main__":
    os.environ.pop("SINAPSA_TRACEBACK", None)
    run_seeds(sys.argv[1], range(int(sys.argv[2]), int(sys.argv[3])))
