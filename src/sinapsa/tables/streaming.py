"""Encoding a table block by block, with the result that the whole table would give."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from sinapsa.frames.inputs import Filled, Input, Repairs, encode
from sinapsa.frames.table import Table
from sinapsa.frames.values import AmbiguousError


def in_parts(blocks: Iterable[Table], rows: int) -> Iterator[Table]:
    """The same cells in blocks of at most so many rows."""
    for block in blocks:
        for start in range(0, len(block.cells), rows):
            fits = len(block.cells) <= rows  # cutting costs time for each column
            yield block if fits else replace(block, cells=block.cells.iloc[start : start + rows])


def encode_blocks(
    blocks: Iterable[Table], inputs: Sequence[Input], columns: Sequence[int], repairs: Repairs
) -> Iterator[tuple[Table, np.ndarray, Filled]]:
    """Each block with what `encode` gives for it.

    A later cell may settle how 01/02/2024 or 1,234 is meant. Until one does, the blocks wait on disk.
    """
    blocks = iter(blocks)
    for block in blocks:
        try:
            encoded = encode(block, inputs, columns, repairs)
        except AmbiguousError:
            for settled in _until_settled(block, blocks, inputs, columns):
                yield settled, *encode(settled, inputs, columns, repairs)
        else:
            yield block, *encoded


def _until_settled(
    first: Table, others: Iterator[Table], inputs: Sequence[Input], columns: Sequence[int]
) -> Iterator[Table]:
    doubts: dict[int, AmbiguousError] = {}
    with tempfile.TemporaryFile() as waiting:
        for block in chain([first], others):
            for source, column in zip(inputs, columns, strict=True):
                try:
                    source.encode(block, column)
                except AmbiguousError as doubt:
                    doubts.setdefault(column, doubt)
            if doubts.keys() <= block.formats.keys():
                break
            pickle.dump(block.cells, waiting)
        else:
            raise next(doubt for column, doubt in doubts.items() if column not in first.formats)
        end = waiting.tell()
        waiting.seek(0)
        while waiting.tell() < end:
            yield replace(first, cells=pickle.load(waiting))
    yield block
