"""From held-out scores to class probabilities, and to how well they will do on new rows."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from sinapsa.compute.arrays import Array
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.softmax import fit_softmax
from sinapsa.rbf.classes.sampling import draw, rarity
from sinapsa.rbf.classes.sites import LabelNoise
from sinapsa.rbf.predictive import Classification, all_classes
from sinapsa.rbf.solve import Conditioned

_JUDGED_ROWS = 20_000
_LEAST_PROBABILITY = 1e-300


def _calibrated(conditioned: Conditioned, observations: Observations, scores: Array) -> Classification:
    labels, weights = all_classes(observations.targets), observations.record_weights
    rows, stands_for = draw(rarity(labels * weights[:, None]), _JUDGED_ROWS, 0)
    logits = isinstance(conditioned.posterior.hyperparameters.noise, LabelNoise)
    slope, offsets = fit_softmax(
        all_classes(scores[rows], total=not logits),
        labels[rows],
        weights[rows] * stands_for,
        1.0 if logits else 4.0,
    )
    if logits and scores.shape[1] == 1:
        # The network scores the first of two classes as 1 less the second.
        offsets[0] -= slope
    return Classification(conditioned.posterior, slope, offsets)


def _log_loss(probabilities: Array, observations: Observations) -> float:
    own = (probabilities * all_classes(observations.targets)).sum(axis=1)
    return float(np.average(-np.log(own.clip(_LEAST_PROBABILITY)), weights=observations.record_weights))


def held_out_loss(conditioned: Conditioned, observations: Observations) -> float:
    """The log loss once calibrated, by which fits under either likelihood compare."""
    scores = conditioned.held_out(observations)[0]
    return _log_loss(_calibrated(conditioned, observations, scores).means_of(scores), observations)


def calibrate_classes(
    conditioned: Conditioned, observations: Observations, class_weight: Array | str | None
) -> tuple[Classification, dict[str, Any]]:
    """The network, and its entries for the report."""
    scores, weights = conditioned.held_out(observations)[0], observations.record_weights
    network, counts = (
        _calibrated(conditioned, observations, scores),
        all_classes(observations.targets) * weights[:, None],
    )
    shares = counts.sum(axis=0) / weights.sum()
    if class_weight is not None:
        # The probabilities that minimise a weighted log loss are the plain ones times the weights.
        factors = (
            (shares > 0) / shares.clip(_LEAST_PROBABILITY) if isinstance(class_weight, str) else class_weight
        )
        shifts = np.log((factors / factors.max()).clip(_LEAST_PROBABILITY))
        network = Classification(network.posterior, network.slope, network.offsets + shifts)
    probabilities = network.means_of(scores)
    named = probabilities.argmax(axis=1)[:, None] == np.arange(len(shares))
    right = (counts * named).sum(axis=0)
    error, baseline = max(1 - right.sum() / weights.sum(), 0.0), shares.max()
    return network, {
        "likelihood": "softmax"
        if isinstance(network.posterior.hyperparameters.noise, LabelNoise)
        else "least squares",
        "expected_accuracy": float(1 - min(error * conditioned.optimism, max(error, 1 - baseline))),
        "loo_accuracy": float(1 - error),
        "baseline_accuracy": float(baseline),
        "loo_log_loss": _log_loss(probabilities, observations),
        "class_shares": shares.tolist(),
        "recall": _ratios(right, counts.sum(axis=0)),
        "precision": _ratios(right, weights @ named),
        "auc": _areas(counts, probabilities),
    }


def _ratios(parts: Array, wholes: Array) -> list[float | None]:
    return [
        min(float(part / whole), 1.0) if whole else None for part, whole in zip(parts, wholes, strict=True)
    ]


def _areas(counts: Array, probabilities: Array) -> list[float | None]:
    """Under the ROC curve of each class against the rest."""
    rows, stands_for = draw(rarity(counts), _JUDGED_ROWS, 0)
    weights, areas = counts[rows].sum(axis=1) * stands_for, list[float | None]()
    for members, scores in zip(counts[rows].T > 0, probabilities[rows].T, strict=True):
        # Without its only row, the network knows nothing of a class.
        known = members.sum() > 1 and not members.all()
        # With no skill, leaving a row out tilts the scores against it, as far as an area of 0.
        areas.append(
            max(float(roc_auc_score(members, scores, sample_weight=weights)), 0.5) if known else None
        )
    return areas
