"""The page about a comparison."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sinapsa import plots
from sinapsa.comparison.ranking import Comparison
from sinapsa.frames.table import Table
from sinapsa.reports.page import about_file, new_page


def write_comparison_report(
    path: str, result: Comparison, subject: Sequence[str], table: Table | None
) -> None:
    """`subject` names the targets of a table, or else the function."""
    ran, best = [score for score in result.scores if not math.isnan(score.error)], result.best
    # A NaN, as for a function, compares false: without folds there are no ties.
    tied = [s for s in ran[1:] if s.error - best.error <= math.hypot(s.uncertainty, best.uncertainty)]
    about: dict[str, Any] = about_file(table) if table else {"source": "", "notes": []}
    with new_page() as page:
        rows = len({score.model for score in ran}) * (1 if table else 1.25)
        errors, times = (page.axes(4.4, 0.8 + 0.33 * rows) for _ in range(2))
        plots.ranking(errors, ran, result.measure)
        plots.timing(times, ran)
        for axes in (errors, times) if not table else ():
            axes.legend(loc="lower center", bbox_to_anchor=(0.4, 1), ncols=3)
        page.write(
            path,
            "compare.html",
            **about,
            subject=subject if table else [Path(subject[0]).name],
            result=result,
            ran=ran,
            idle=result.scores[len(ran) :],
            tied=tied,
            constant=next((score for score in ran if score.model == "constant"), None),
            errors=errors,
            times=times,
        )
