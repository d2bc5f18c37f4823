"""Networks beside the usual alternatives, on a table or on a function."""

from collections.abc import Mapping, Sequence
from typing import Any

from sinapsa.arguments import unmasked
from sinapsa.comparison.ranking import Comparison
from sinapsa.compute.progress import showing_progress
from sinapsa.estimators.seeds import draw_seed


def compare(
    subject: Any,
    y_or_bounds: Any,
    /,
    *,
    models: Sequence[str] | None = None,
    extra: Mapping[str, Any] | None = None,
    random_state: Any = 0,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """Rank methods by error, and time them: `compare(X, y)` or `compare(func, bounds)`.

    On a table, the networks are cross-validated beside linear regression, boosting and a support vector
    machine. On a function of one or two variables, they are fitted to the same nodes as Lagrange, Newton,
    Hermite and spline interpolation. `func` takes one 1-D point and is called some thousands of times.

    Parameters
    ----------
    models : the names of the built-in methods to run; all by default.
    extra : your own scikit-learn estimators, by name.
    random_state : seeds the folds, the nodes and the built-in methods.
    verbose : show a progress bar.
    folds, max_rows, classify : for a table: 5 folds, a sample of at most 5,000 rows, and classes if y is
        not numeric.
    groups : for a table: a label for each row. Each group stays within one fold.
    structure : for a table: "auto" looks for a column of subjects or of time, by a data frame's names and
        by the values, and also measures the errors for new subjects and later dates. None does not.
    budget, designs : for a function: 25 nodes, or 100 with two variables; and some of "random", "uniform",
        "active" (the default three), "chebyshev" and "sobol".

    Examples
    --------
    >>> methods = ["spline", "lagrange"]
    >>> result = compare(lambda x: x[0] ** 5, (0, 1), budget=8, designs=["uniform"], models=methods)
    >>> [score.model for score in result.scores]
    ['lagrange', 'spline']
    """
    seed, subject, y_or_bounds = draw_seed(random_state), unmasked("X", subject), unmasked("y", y_or_bounds)
    known = (
        ("budget", "designs")
        if callable(subject)
        else ("folds", "max_rows", "classify", "groups", "structure")
    )
    if unknown := sorted(set(options) - set(known)):
        kind = "function" if callable(subject) else "table"
        raise ValueError(f"{unknown[0]} does not apply to a {kind}, whose options are {', '.join(known)}.")
    with showing_progress(verbose):
        if callable(subject):
            from sinapsa.comparison.functions import compare_on_function

            return compare_on_function(subject, y_or_bounds, models, extra or {}, seed, **options)
        from sinapsa.comparison.tables import compare_on_table

        return compare_on_table(subject, y_or_bounds, models, extra or {}, seed, **options)
