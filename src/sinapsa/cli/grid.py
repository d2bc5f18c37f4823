"""`sinapsa grid`."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sinapsa.cli.console import check_outputs, progress, say, write_text
from sinapsa.cli.options import Device, ModelFile, Quiet

if TYPE_CHECKING:
    import numpy as np

    from sinapsa.tables.grid import Grid
    from sinapsa.tables.model import TableModel

PICTURES = ".png", ".svg", ".pdf", ".jpg"
MAX_POINTS = 100_000_000
MAX_PICTURE_POINTS = 4_000_000


def grid(
    model_file: ModelFile,
    out: Annotated[
        str | None,
        Option("--out", "-o", metavar="FILE", help="Ends in .csv, .npy, .png, .svg, .pdf or .jpg."),
    ] = None,
    size: Annotated[
        str | None, Option(metavar="N[xM]", help="Points along each axis: 500, or 300x200.")
    ] = None,
    axis: Annotated[
        list[str] | None, Option(metavar="NAME[=LOW:HIGH[:log]]", help="An input to vary; give up to three.")
    ] = None,
    at: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Hold an input at a value.")] = None,
    device: Device = "cpu",
    quiet: Quiet = False,
) -> None:
    """Evaluate a model on a regular grid, as CSV, an array or a picture.

    By default the inputs that matter most vary over their training range; the rest keep typical values.
    """
    suffix = Path(out or "").suffix.lower() or ".csv"
    if suffix not in (".csv", ".npy", *PICTURES):
        raise ValueError(f"--out must end in .csv, .npy, {', '.join(PICTURES)}, not {suffix}")
    check_outputs([model_file], out=out)
    sizes = _sizes(size)

    from sinapsa.cli.models import open_model, using_model
    from sinapsa.tables.grid import plan_grid

    model = open_model(model_file, device)
    with using_model(model_file):
        plan = plan_grid(model, axis or [], at or [], sizes, most_axes=2 if suffix in PICTURES else 3)
        _evaluate(model, plan, out, suffix, quiet)


def _evaluate(model: "TableModel", plan: "Grid", out: str | None, suffix: str, quiet: bool) -> None:
    from sinapsa.tables.grid import BLOCK

    total, limit = math.prod(plan.shape), MAX_PICTURE_POINTS if suffix in PICTURES else MAX_POINTS
    if total > limit:
        raise ValueError(
            f"this grid has {total:,} points, and the limit for {suffix} is {limit:,}; lower --size"
        )
    _describe(model, plan)

    with progress("Evaluating the grid", total > BLOCK and not quiet, out) as advance:
        blocks = _advancing(plan, advance)
        if out is None or suffix == ".csv":
            write_text(_csv(model, plan, blocks), out)
        elif suffix == ".npy":
            _save_array(model, plan, blocks, out)
        else:
            from sinapsa.reports.picture import save_picture

            save_picture(model, plan, blocks, out)


def _sizes(text: str | None) -> list[int]:
    if text is None:
        return []
    sizes = [int(part) for part in text.split("x")] if re.fullmatch(r"\d+(x\d+)*", text) else [0]
    if min(sizes) < 2:
        raise ValueError(f"--size takes 2 or more points an axis, as in 500 or 300x200, not {text!r}")
    return sizes


def _describe(model: "TableModel", plan: "Grid") -> None:
    from sinapsa.tables.grid import value_text

    ranges = [
        f"{axis.source.name!r} from {value_text(axis.source, [axis.low])} to "
        f"{value_text(axis.source, [axis.high])} in {count:,} points"
        for axis, count in zip(plan.axes, plan.shape, strict=True)
    ]
    say(f"Grid: {'; '.join(ranges)}.")
    if plan.held:
        say(f"Held: {', '.join(f'{name!r} at {value}' for name, value in plan.held.items())}.")
    if plan.leaves(model.estimator.bounds_):
        say("The grid reaches beyond the range of the training data, where predictions are less certain.")


def _advancing(plan: "Grid", advance: Callable[[float], None]) -> Iterator["np.ndarray"]:
    done = 0
    for points in plan.blocks():
        yield points
        done += len(points)
        advance(done / math.prod(plan.shape))


def _csv(model: "TableModel", plan: "Grid", blocks: Iterator["np.ndarray"]) -> Iterator[str]:
    import pandas as pd

    from sinapsa.frames.values import date_text
    from sinapsa.tables.answers import answers
    from sinapsa.tables.writer import csv_text

    for i, points in enumerate(blocks):
        columns = []
        for axis in plan.axes:
            values = pd.Series(points[:, axis.position])
            if axis.source.kind == "date":
                values = values.map({day: date_text(day) for day in values.unique()})
            columns.append((axis.source.name, values))
        columns += [(name, pd.Series(values)) for name, values in answers(model, points).items()]
        yield csv_text(columns, header=i == 0)


def _save_array(model: "TableModel", plan: "Grid", blocks: Iterator["np.ndarray"], out: str) -> None:
    """Written block by block, so that the array need not fit in memory."""
    import numpy as np

    from sinapsa.files import replacing

    # Labels of type object would need pickle.
    dtype = np.array(getattr(model.estimator, "classes_", np.zeros(1)).tolist()).dtype
    shape = plan.shape + (len(model.targets),) * (len(model.targets) > 1)
    with replacing(out) as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        for points in blocks:
            file.write(model.estimator.predict(points).astype(dtype).tobytes())
