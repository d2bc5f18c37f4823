"""`sinapsa info`."""

from sinapsa.cli.console import show
from sinapsa.cli.options import Json, ModelFile


def info(model_file: ModelFile, as_json: Json = False) -> None:
    """Describe a saved model: its choices, its expected error and its inputs."""
    from sinapsa.cli.models import open_model, using_model
    from sinapsa.reports.summary import summary_text

    with using_model(model_file):
        show(summary_text(open_model(model_file), as_json))
