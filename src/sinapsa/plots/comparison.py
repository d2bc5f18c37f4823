"""Methods in order of error, with their times beside them."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from sinapsa.files import AnyPath, replacing

# A diverging polynomial would squeeze all other errors into a corner.
_MOST_DECADES_ABOVE_MEDIAN = 6


def save_ranking(scores: Sequence[Mapping[str, Any]], measure: str, title: str, path: AnyPath) -> None:
    """One row for each model, best first, and one kind of marker for each kind of nodes."""
    models = list(dict.fromkeys(score["model"] for score in scores))
    designs = sorted({score["nodes"] for score in scores})
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(9, 1.7 + 0.4 * len(models)), layout="constrained")
        errors, times = figure.subplots(1, 2, sharey=True, width_ratios=(5, 3))
        sizes = np.array([score["error"] for score in scores])
        usable = sizes[np.isfinite(sizes) & (sizes > 0)]
        low, high = (usable.min(), usable.max()) if len(usable) else (0.0, 1.0)
        if logarithmic := bool(low > 0 and high > 30 * low):
            high = min(high, np.median(usable) * 10.0**_MOST_DECADES_ABOVE_MEDIAN)
        for place, (design, marker) in enumerate(zip(designs, cycle("osD^v"))):
            own = [score for score in scores if score["nodes"] == design]
            rows = [models.index(score["model"]) + 0.14 * (place - (len(designs) - 1) / 2) for score in own]
            shown = np.clip([score["error"] for score in own], low * logarithmic, high)
            spread = np.nan_to_num([score["uncertainty"] for score in own])
            errors.errorbar(shown, rows, xerr=spread if spread.any() else None, fmt=marker, label=design)
            times.plot([score["fit_seconds"] + score["predict_seconds"] for score in own], rows, marker)
        errors.set_yticks(range(len(models)), models)
        clipped = f" (above {high:.0e} drawn there)" if (sizes > high).any() else ""
        errors.set(xlabel=measure + clipped, ylim=(len(models) - 0.5, -0.5))
        times.set(xlabel="seconds to fit and predict", xscale="log")
        if logarithmic:
            errors.set_xscale("log")
        else:
            errors.set_xlim(left=0)
        for axes in errors, times:
            axes.grid(alpha=0.3)
            if axes.get_xscale() == "log":  # the default labels are formulas, which are switched off
                axes.xaxis.set_major_formatter(lambda value, _: f"1e{np.log10(value):.0f}")
                axes.tick_params(axis="x", which="minor", labelbottom=False)
        if any(designs):
            figure.legend(title="nodes", loc="outside right center")
        figure.suptitle(title)
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)
