"""`sinapsa export`."""

from typing import Annotated

from typer import Option

from sinapsa.cli.console import check_output, say
from sinapsa.cli.options import ModelFile


def export(
    model_file: ModelFile,
    out: Annotated[str, Option("--out", "-o", metavar="FILE", help="Write here: a .c, .py or .onnx file.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="In C, call the function NAME_predict.")
    ] = None,
) -> None:
    """Write a model as C, Python or ONNX that runs without sinapsa."""
    check_output(out, model_file)

    from sinapsa import exporting
    from sinapsa.storage import load

    try:
        suffix = exporting.check_target(out, name)
    except ImportError as error:
        raise ValueError(str(error)) from error
    exporting.export(load(model_file), out, name=name)
    where = "Its description" if suffix == ".onnx" else "The top of the file"
    say(f"Wrote {out}. {where} lists the inputs and says how to call it.")
