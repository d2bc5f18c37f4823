"""`sinapsa compare`."""

import json
import math
import runpy
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import sinapsa
from sinapsa.cli.console import check_output, say, show
from sinapsa.cli.options import Json, Quiet, find_columns, reads_table

if TYPE_CHECKING:
    from sinapsa.tables.table import ReadOptions

Names = list[str] | None


@reads_table
def compare(
    reading: "ReadOptions",
    data: Annotated[str | None, Argument(metavar="[DATA]", help="A table; - for standard input.")] = None,
    target: Annotated[Names, Option("--target", "-t", metavar="COLUMN", help="What to predict.")] = None,
    inputs: Annotated[Names, Option(metavar="COLUMN", help="Use only these inputs.")] = None,
    ignore: Annotated[Names, Option(metavar="COLUMN", help="Leave these columns out.")] = None,
    categorical: Annotated[Names, Option(metavar="COLUMN", help="Treat these as categories.")] = None,
    classify: Annotated[bool, Option("--classify", help="The target's numbers are class labels.")] = False,
    folds: Annotated[int | None, Option(min=2, help="Folds of cross-validation; 5 by default.")] = None,
    max_rows: Annotated[int | None, Option(min=5, help="Sample a larger table; 5,000 by default.")] = None,
    function: Annotated[
        str | None, Option(metavar="NAME", help="Instead of DATA: runge, sine, kink, franke or FILE.py:NAME.")
    ] = None,
    bounds: Annotated[Names, Option(metavar="LOW:HIGH", help="Once for each variable.")] = None,
    budget: Annotated[int | None, Option(min=4, help="Number of nodes.")] = None,
    design: Annotated[
        Names, Option(metavar="NAME", help="random, uniform, active, chebyshev, sobol.")
    ] = None,
    model: Annotated[Names, Option(metavar="NAME", help="Run only these methods.")] = None,
    out: Annotated[str | None, Option("--out", "-o", metavar="PICTURE", help=".png, .svg or .pdf.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Seed of the folds and the nodes.")] = 0,
) -> None:
    """Rank the networks and their usual rivals by error, on a table or on a function."""
    if (data is None) == (function is None):
        raise ValueError("give either a table and --target, or --function")
    columns = {"target": target, "inputs": inputs, "ignore": ignore, "categorical": categorical}
    for_table = columns | {"classify": classify, "folds": folds, "max-rows": max_rows}
    for option, value in (
        for_table if data is None else {"bounds": bounds, "budget": budget, "design": design}
    ).items():
        if value:
            raise ValueError(f"--{option} does not apply to a {'function' if data is None else 'table'}")
    check_output(out, *filter(None, [data]))

    from sinapsa.comparison.ranking import check_picture_name

    if out is not None:
        check_picture_name(out)
    if data is None:
        problem = _function(str(function), bounds)
        options = {"budget": budget, "designs": _split(design)}
    else:
        training = _training(data, reading, columns, classify)
        problem = training.X, training.y
        options = {"folds": folds, "max_rows": max_rows, "classify": training.classify}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    result = sinapsa.compare(*problem, models=_split(model), random_state=seed, verbose=not quiet, **given)
    show(json.dumps(asdict(result, dict_factory=_finite), indent=2) if as_json else str(result))
    if math.isnan(result.best.error):
        raise ValueError("no method could run")
    if out is not None:
        result.plot(out)
        say(f"Saved {out}.")


def _split(names: Names) -> Names:
    return [name.strip() for text in names for name in text.split(",")] if names else None


def _finite(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in items}


def _training(data: str, reading: "ReadOptions", columns: dict[str, Names], classify: bool) -> Any:
    from sinapsa.tables.reader import read_table
    from sinapsa.tables.table import listed
    from sinapsa.tables.training import training_set

    table = read_table(data, reading, as_text=bool(columns["categorical"]) or classify)
    say(table.reading)
    found = {option: find_columns(table, names) for option, names in columns.items()}
    if not (targets := found.pop("target")):
        raise ValueError(f"name the column to predict with --target: {listed(table.columns, 30)}")
    training = training_set(table, targets, classify=classify, **found)
    say(*table.notes)
    return training


def _function(name: str, bounds: Names) -> tuple[Any, Any]:
    from sinapsa.comparison.examples import EXAMPLES

    # A variable may be named, as for `sample`: x=0:1.
    box = [text.rpartition("=")[2].split(":") for text in bounds or ()]
    if name in EXAMPLES:
        func, own = EXAMPLES[name]
        if box and len(box) != len(own):
            raise ValueError(f"{name} needs {len(own)} --bounds, not {len(box)}")
        return func, box or own
    path, _, attribute = name.rpartition(":")
    if not path.endswith(".py"):
        raise ValueError(f"--function takes {', '.join(EXAMPLES)} or FILE.py:NAME, not {name!r}")
    if not box:
        raise ValueError("give --bounds LOW:HIGH once for each of the function's variables")
    try:
        found = runpy.run_path(path).get(attribute)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path} raised {type(error).__name__}: {error}") from error
    if not callable(found):
        raise ValueError(f"{path} defines no function {attribute!r}")

    def guarded(point: Any) -> Any:
        try:
            return found(point)
        except Exception as error:
            raise ValueError(f"{attribute} raised {type(error).__name__} at {point}: {error}") from error

    return guarded, box
