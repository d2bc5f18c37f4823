"""Training rules. They see a flat vector of weights and a `Problem`, and know no network."""

from sinapsa.optimize.adaptive import AdaptiveRate, DeltaBarDelta, ExtendedDeltaBarDelta, Rprop
from sinapsa.optimize.descent import Adam, GradientDescent, Momentum
from sinapsa.optimize.driver import DivergenceError, Outcome, Stopping, minimize
from sinapsa.optimize.line_search import LBFGS, ConjugateGradient
from sinapsa.optimize.marquardt import BayesianRegularization, LevenbergMarquardt
from sinapsa.optimize.problem import Problem, Rule
from sinapsa.optimize.random_search import RandomSearch

__all__ = [
    "LBFGS",
    "RULES",
    "Adam",
    "AdaptiveRate",
    "BayesianRegularization",
    "ConjugateGradient",
    "DeltaBarDelta",
    "DivergenceError",
    "ExtendedDeltaBarDelta",
    "GradientDescent",
    "LevenbergMarquardt",
    "Momentum",
    "Outcome",
    "Problem",
    "RandomSearch",
    "Rprop",
    "Rule",
    "Stopping",
    "minimize",
    "rule_named",
]

RULES: dict[str, Rule] = {
    rule.name: rule
    for rule in (
        GradientDescent(),
        Momentum(),
        Adam(),
        AdaptiveRate(),
        DeltaBarDelta(),
        ExtendedDeltaBarDelta(),
        Rprop(),
        RandomSearch(),
        ConjugateGradient("fletcher-reeves"),
        ConjugateGradient("polak-ribiere"),
        ConjugateGradient("powell-beale"),
        LBFGS(),
        LevenbergMarquardt(),
        BayesianRegularization(),
    )
} | {"cg": ConjugateGradient()}


def rule_named(solver: str | Rule) -> Rule:
    """A rule with its default settings, or the rule given."""
    if isinstance(solver, Rule):
        return solver
    if not isinstance(solver, str) or solver not in RULES:
        raise ValueError(
            f"solver must be a rule from sinapsa.optimize or one of {', '.join(RULES)}; got {solver!r}."
        )
    return RULES[solver]
