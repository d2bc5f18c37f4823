"""The networks of radial functions as expressions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.expression import Axis, Expr, joined, table, vector, wrap
from sinapsa.exporting.program import Answer, both_classes, monomials, softmax
from sinapsa.kernels.profiles import PROFILES

if TYPE_CHECKING:
    from sinapsa.kernels.kernel import Kernel, Term
    from sinapsa.rbf.posterior import Posterior


def regressor(model: Any, x: Expr) -> Answer:
    network, parts = model.network_, []
    for part in getattr(network, "networks", [network]):
        values, checks = _posterior_mean(part.posterior, x)
        parts.append(part.target_map.expression(values, part.calibration.shifts))
    means = parts[0]
    if len(parts) > 1:
        order = np.argsort(sum(network.outputs, ()))
        means = joined(parts).named("by_network").take("outputs", order, Axis(len(order)))
    return Answer(means, () if model.flat_output_ else (means.size,), checks=checks)


def classifier(model: Any, x: Expr) -> Answer:
    scores, checks = _posterior_mean(model.network_.posterior, x)
    scores = both_classes(scores.named("score"), 1) if len(model.classes_) == 2 else scores
    logits = scores * model.network_.slope + vector("offsets", model.network_.offsets, scores.axis)
    return Answer(softmax(logits.named("logits")), checks=checks)


def interpolator(model: Any, x: Expr) -> Answer:
    if model.neighbors is not None:
        raise ValueError(
            "An RBFInterpolator with neighbors= solves a system for each query, so it cannot be exported; "
            "fit it without neighbors, which works at any size."
        )
    if model.d_dtype is not np.float64:
        raise ValueError(
            "An RBFInterpolator of complex values cannot be exported; "
            "fit the real and imaginary parts as two columns."
        )
    fit = model.interpolant
    centered = (x - vector("middle", fit.middle, x.axis)).named("centered")
    sums = _kernel_sums(fit.kernel, centered, fit.centers, fit.weights)
    box = centered / vector("reach", fit.reach, x.axis)
    return Answer(sums + _tail(box, fit.powers, fit.coefficients, sums.axis), model.d_shape)


def compact(model: Any, x: Expr) -> Answer:
    layer, weights = model.network_.layer, model.network_.weights
    offset = x - vector("origin", layer.centers[0], x.axis)
    if layer.metric.ndim == 1:
        point = offset * vector("metric", layer.metric, x.axis)
    else:
        point = offset.dot("metric", layer.metric, Axis(x.size)).named("projected")
    point = point.clipped(-1e100, 1e100).named("point", "coordinates in which the norm is Euclidean")
    units, outputs = Axis(len(layer), streamed=True), Axis(weights.shape[1])
    gap = (point - table("centers", layer.projected_centers, units, point.axis)).named("gap")
    r2 = ((gap * gap).reduced("sum") * vector("sharpness", 1 / layer.widths**2, units)).named("r2")
    if layer.normalized:
        # Measured from the nearest unit, the sum is at least 1 however far the point is.
        hidden = _radial("gaussian", r2 - r2.reduced("min").named("nearest")).named("unit")
        with_ones = np.column_stack([weights[:-1], np.ones(units.size)])
        sums = hidden.dot("weights", with_ones, Axis(outputs.size + 1))
        sums.named("sums", "the weighted sums of the units, then their plain sum")
        values = sums.take("outputs", range(outputs.size), outputs) / sums.item(outputs.size)
    else:
        values = _radial("gaussian", r2).named("unit").dot("weights", weights[:-1], outputs)
        values.named("sums", "the weighted sum of the units")
    return Answer(
        values + vector("bias", weights[-1], outputs), () if model.flat_output_ else (outputs.size,)
    )


def broken_line(model: Any, x: Expr) -> Answer:
    nodes, pieces = model.X[:, 0], Axis(len(model.X) - 1, streamed=True)
    along = (x.item(0) - table("starts", nodes[:-1], pieces)) / table("lengths", np.diff(nodes), pieces)
    rises = along.clipped(0, 1).named("passed").dot("rises", np.diff(model.y), Axis(1))
    return Answer(rises.named("rise", "over the pieces of the line to the left of x") + model.y[0])


def _posterior_mean(posterior: "Posterior", x: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    hyperparameters = posterior.hyperparameters
    unit, point, checks = hyperparameters.input_map.expression(x)
    sums = _kernel_sums(hyperparameters.kernel, point, posterior.centers, posterior.weights)
    return sums + _tail(2 * unit - 1, hyperparameters.powers, posterior.coefficients, sums.axis), checks


def _kernel_sums(kernel: "Kernel", point: Expr, centers: Array, weights: Array) -> Expr:
    axis = Axis(len(centers), streamed=True)
    entries = wrap(0)
    for term in kernel.terms:
        variance = 1 if term.stabilizer == "additive" else float(term.amplitudes[0])
        entries = entries + _term(term, point, centers, axis) * variance
    sums = entries.named("kernel").dot("weights", weights, Axis(weights.shape[1]))
    terms = " plus ".join(f"{term.stabilizer} {term.profile}" for term in kernel.terms)
    return sums.named("sums", f"the weighted sum over the centres of the kernel: {terms}")


def _term(term: "Term", point: Expr, centers: Array, axis: Axis) -> Expr:
    scaled = point * vector("scales", term.inverse_length_scales, point.axis)
    if term.directions is not None:
        along = point.dot("directions", term.directions, Axis(len(term.mixing))).named("along")
        scaled = scaled + along.dot("mixing", term.mixing, point.axis).named("oblique")
    scaled = scaled.named("point", "in widths")
    gap = (scaled - table("centers", term.scaled(centers), axis, point.axis)).named("gap")
    if term.stabilizer == "radial":
        return _radial(term.profile, (gap * gap).reduced("sum").named("r2"))
    factor, exponent = _parts(term.profile, abs(gap).named("r"), gap * gap)
    if term.stabilizer == "additive":
        each = vector("amplitudes", term.amplitudes, point.axis) * _product(factor, exponent)
        return each.reduced("sum").named("additive")
    # One exponential serves all the inputs.
    factor = factor.reduced("prod").named("factor") if factor.axes else wrap(factor.data**point.size)
    return _product(factor, exponent and exponent.reduced("sum").named("exponent"))


def _radial(profile: str, r2: Expr) -> Expr:
    return _product(*_parts(profile, r2.sqrt().named("r"), r2))


def _parts(name: str, r: Expr, r2: Expr) -> tuple[Expr, Expr | None]:
    profile = PROFILES[name]
    return wrap(profile.factor(r, r2)), profile.exponent(r, r2) if profile.exponent else None


def _product(factor: Expr, exponent: Expr | None) -> Expr:
    return factor * exponent.exp() if exponent else factor


def _tail(box: Expr, powers: Indices, coefficients: Array, outputs: Axis) -> Expr:
    varies = powers.any(axis=1)
    level = vector("level", coefficients[~varies].sum(axis=0), outputs)
    if not varies.any():
        return level
    terms = [np.repeat(np.arange(box.size), row).tolist() for row in powers[varies]]
    products = monomials(box.named("box", "the inputs from -1 to 1"), terms)
    return products.dot("coefficients", coefficients[varies], outputs).named("tail", "the polynomial") + level
