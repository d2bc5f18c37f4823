"""`sinapsa fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import sinapsa
from sinapsa.cli.console import check_output, say
from sinapsa.cli.options import (
    Categorical,
    Classify,
    Data,
    Device,
    Groups,
    Ignore,
    Inputs,
    Json,
    Names,
    Quiet,
    Target,
    check_device,
    read_training,
    reads_table,
)
from sinapsa.cli.report import Report, check_report, reporting

if TYPE_CHECKING:
    from sinapsa.tables.table import ReadOptions

# Name -> the regressor, and the classifier if there is one.
MODELS = {
    "rbf": ("RBFRegressor", "RBFClassifier"),
    "compact": ("CompactRBFRegressor", None),
    "mlp": ("MLPRegressor", "MLPClassifier"),
    "perceptron": ("Adaline", "Perceptron"),
    "lvq": (None, "LVQClassifier"),
}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".xls", ".xlsx", ".ods", ".parquet", ".npy"}


@reads_table
def fit(
    data: Data,
    reading: "ReadOptions",
    target: Target = None,
    out: Annotated[
        str | None, Option("--out", "-o", metavar="MODEL.npz", help="Save the model here.")
    ] = None,
    report: Report = None,
    inputs: Inputs = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    classify: Classify = False,
    groups: Groups = None,
    periodic: Annotated[
        Names, Option(metavar="COLUMN=PERIOD", help="An input that wraps round, such as hour=24.")
    ] = None,
    sphere: Annotated[
        str | None, Option(metavar="LON,LAT", help="The columns of longitude and latitude, in degrees.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read and sum Parquet files on this Dask cluster.")
    ] = None,
    as_json: Json = False,
    quiet: Quiet = False,
    device: Device = "cpu",
    model: Annotated[
        Literal["rbf", "compact", "mlp", "perceptron", "lvq"],
        Option(help="compact has few centres; mlp has hidden layers, perceptron none; lvq has prototypes."),
    ] = "rbf",
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="Such as gaussian or thin_plate_spline.")
    ] = None,
    width: Annotated[str | None, Option(metavar="W[,W...]", help="One for all inputs, or one each.")] = None,
    smoothing: Annotated[float | None, Option(min=0, help="0 passes through the data.")] = None,
    degree: Annotated[int | None, Option(min=-1, help="Of the polynomial trend; -1 for none.")] = None,
    stabilizer: Annotated[Literal["radial", "tensor", "additive"] | None, Option(help="Kernel form.")] = None,
    additive: Annotated[bool | None, Option(help="Add an effect for each input alone.")] = None,
    warp: Annotated[bool | None, Option(help="Stretch the inputs.")] = None,
    log: Annotated[bool | None, Option(help="Fit the logarithm of the target.")] = None,
    centers: Annotated[int | None, Option(min=1, help="Number of centres.")] = None,
    solver: Annotated[
        str | None, Option(metavar="NAME", help="dense, iterative or reduced; for mlp, lm, adam...")
    ] = None,
    tol: Annotated[float | None, Option(min=0, help="Residual at which iterating stops.")] = None,
    hidden: Annotated[str | None, Option(metavar="N[,N...]", help="For mlp: units in each layer.")] = None,
    activation: Annotated[str | None, Option(metavar="NAME", help="For mlp: such as tanh or relu.")] = None,
    max_iter: Annotated[int | None, Option(min=1, help="A cap on the iterations.")] = None,
    prototypes: Annotated[int | None, Option(min=1, help="For lvq: how many for each class.")] = None,
    rule: Annotated[str | None, Option(metavar="NAME", help="For lvq: such as lvq1 or glvq.")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, help="Seed of random choices.")] = None,
) -> None:
    """Fit a model to a table, and say how good it is.

    DATA may also be a folder of Parquet files, of any size.
    Every choice that no option fixes is made from the data. Repeat a COLUMN option to name several.
    """
    if out == "-" or Path(out or "").suffix.lower() in _TABLE_SUFFIXES:
        raise ValueError(f"--out takes a name for the model file, such as model.npz, not {out!r}")
    check_output(out, data)
    check_device(device)
    check_report(report, [data], [out])
    choices: dict[str, Any] = {
        "kernel": kernel,
        "width": _widths(width),
        "smoothing": smoothing,
        "degree": degree,
    }
    choices |= {"stabilizer": stabilizer, "additive": additive, "warp": warp, "log": log}
    choices |= {"centers": centers, "solver": solver, "tol": tol, "seed": seed}
    choices |= {"hidden": _sizes(hidden), "activation": activation, "max-iter": max_iter}
    choices |= {"prototypes": prototypes, "rule": rule, "device": None if device == "cpu" else device}

    from sinapsa.cli.summary import show_summary
    from sinapsa.cli.wrapping import wrapped_inputs
    from sinapsa.tables.model import TableModel

    folder = None
    if scheduler is not None or Path(data).is_dir():
        from sinapsa.cli.cluster import FolderJob

        others = {f"--model {model}": model != "rbf", "--groups": groups, "--report": report}
        folder = FolderJob(data, reading, scheduler, others)
        check_output(out, *map(str, folder.folder.files))
    table, training = read_training(
        data,
        reading,
        classify,
        groups=groups,
        table=folder.sample([*(target or ()), *(categorical or ())]) if folder else None,
        target=target,
        inputs=inputs,
        ignore=ignore,
        categorical=categorical,
    )
    choices |= wrapped_inputs(table, training, periodic, sphere)
    estimator = _estimator(model, training.classify, choices).set_params(verbose=not quiet)
    grouped = {"groups": training.groups} if model == "rbf" else {}
    if folder:
        folder.fit(estimator, table, training)
    else:
        estimator.fit(training.X, training.y, **grouped)
    held_out = None
    if model != "rbf":
        from sinapsa.cli.holdout import add_expected_error

        held_out = add_expected_error(estimator, training.X, training.y, training.groups)
    fitted = TableModel(estimator, training.inputs, training.targets, tuple(table.columns))
    if out is not None:
        sinapsa.save(fitted, out)
    say(f"Saved {out}." if out else "The model was not saved; --out MODEL.npz keeps it.")
    show_summary(fitted, as_json)
    if report is not None:
        with reporting(report, saved=out):
            from sinapsa.cli.report.fit import write_fit_report

            write_fit_report(report, fitted, table, training, held_out)


def _widths(text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        widths = [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--width takes numbers separated by commas, not {text!r}") from None
    return widths if len(widths) > 1 else widths[0]


def _sizes(text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(part) for part in text.split(","))
    except ValueError:
        raise ValueError(f"--hidden takes whole numbers separated by commas, not {text!r}") from None


def _estimator(model: str, classify: bool, choices: dict[str, Any]) -> Any:
    name = MODELS[model][classify]
    if name is None and not classify:
        raise ValueError(
            f"--model {model} predicts classes; give --classify if the target's numbers are classes"
        )
    if name is None:
        raise ValueError(f"--model {model} predicts numbers, but the target holds classes")
    estimator = getattr(sinapsa, name)()
    if model == "lvq":
        estimator.set_params(scale=True, validate=True, random_state=0)
    for option, value in choices.items():
        if value is None:
            continue
        parameter = {
            "log": "target_transform",
            "seed": "random_state",
            "hidden": "hidden_layer_sizes",
            "max-iter": "max_iter",
            "prototypes": "prototypes_per_class",
        }.get(option, option)
        if parameter not in estimator.get_params():
            raise ValueError(f"--{option} does not apply to {name}")
        estimator.set_params(**{parameter: ("log" if value else None) if option == "log" else value})
    return estimator
