"""`sinapsa predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sinapsa.cli.console import check_output, say, write_text
from sinapsa.cli.options import Data, ModelFile, Quiet, find_columns, reads_table

if TYPE_CHECKING:
    from sinapsa.tables.model import TableModel
    from sinapsa.tables.table import ReadOptions, Table

BLOCK = 2**15


@reads_table
def predict(
    model_file: ModelFile,
    data: Data,
    reading: "ReadOptions",
    out: Annotated[str | None, Option("--out", "-o", metavar="FILE.csv", help="Write here.")] = None,
    std: Annotated[bool, Option("--std", help="Add the standard deviation of a new observation.")] = False,
    gradient: Annotated[bool, Option("--gradient", help="Add the slope along each numeric input.")] = False,
    inputs: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The model's inputs in order, if their names differ.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Print a table as CSV with a model's predictions added."""
    if Path(out or "").suffix.lower() in (".npz", ".npy", ".xls", ".xlsx", ".ods"):
        raise ValueError(f"predict writes CSV, so --out needs a name such as predictions.csv, not {out!r}")
    check_output(out, model_file, data)

    import pandas as pd

    from sinapsa.cli.answers import answers, check_offered, progress
    from sinapsa.cli.models import open_model
    from sinapsa.tables.inputs import encode
    from sinapsa.tables.reader import read_table
    from sinapsa.tables.table import counted
    from sinapsa.tables.writer import csv_text

    model = open_model(model_file)
    check_offered(model, std=std, gradient=gradient)
    table = read_table(data, reading, as_text=True)
    say(table.reading)
    X, unseen = encode(table, model.inputs, _input_columns(model, table, inputs))
    say(*table.notes)
    outside = unseen.copy()

    def blocks() -> Iterator[str]:
        with progress("Predicting", len(X) > BLOCK and not quiet, out) as advance:
            for start in range(0, len(X), BLOCK):
                rows = slice(start, start + BLOCK)
                cells = table.cells.iloc[rows]
                outside[rows] |= model.estimator.outside(X[rows])
                added = answers(model, X[rows], std=std, gradient=gradient)
                added["outside_training_data"] = outside[rows].astype(int)
                columns = [(name, cells[i]) for i, name in enumerate(table.header or table.columns)]
                columns += [
                    (unused_name(name, table), pd.Series(new, cells.index)) for name, new in added.items()
                ]
                yield csv_text(columns, header=start == 0, decimal=table.decimal or ".")
                advance(rows.stop / len(X))

    write_text(blocks(), out)
    if outside.any():
        count, first = counted(outside.sum(), "row"), table.cells.index[outside][0]
        say(f"Outside the training data, so less certain: {count} of {len(X):,}, first in row {first}.")


def _input_columns(model: "TableModel", table: "Table", inputs: list[str] | None) -> list[int]:
    from sinapsa.tables.table import listed

    names = list(model.feature_names_in_)
    if inputs:
        columns = find_columns(table, inputs)
        if len(columns) != len(names):
            raise ValueError(f"--inputs names {len(columns)}, but the model takes {listed(names, 12)}")
        return columns
    try:
        columns = model.locate(table)
    except ValueError as error:
        raise ValueError(f"{error} (--inputs names the columns to use, in the model's order)") from error
    if table.header is None:
        places = ", ".join(f"{name!r} from {column + 1}" for name, column in zip(names, columns, strict=True))
        say(f"Took the columns by position: {places}.")
    return columns


def unused_name(name: str, table: "Table") -> str:
    """Predictions of an earlier run stay, under their own names."""
    while name in table.columns:
        name += "_new"
    return name
