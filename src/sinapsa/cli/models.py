"""Opening the model file that a command was given."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core.errors import NumbaError

from sinapsa.cli.options import check_device
from sinapsa.storage import load
from sinapsa.tables.adapting import as_table_model
from sinapsa.tables.model import TableModel


@contextmanager
def using_model(path: str) -> Iterator[None]:
    """Around calls to a loaded model. Loading cannot tell whether its attributes suit each other."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, NumbaError) as error:
        cause = f"{type(error).__name__}: {str(error).strip()[:200]}"
        raise ValueError(
            f"the model in {path} does not work ({cause}). The file was altered, or sinapsa has a fault; "
            "SINAPSA_TRACEBACK=1 shows where"
        ) from error


def open_model(path: str, device: str = "cpu") -> TableModel:
    """A model saved from Python gets its frame's column names, or else x1, x2, ... and y."""
    check_device(device)
    model = load(path)
    with using_model(path):
        estimator = model.estimator if isinstance(model, TableModel) else model
        if hasattr(estimator, "device"):
            estimator.device = device
        elif device != "cpu":
            raise ValueError(f"--device does not apply to {type(estimator).__name__}")
        return model if isinstance(model, TableModel) else as_table_model(model, path)
