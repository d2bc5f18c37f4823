"""What a model is and how far to trust it: as data for scripts, and in words."""

from typing import Any

import numpy as np

from sinapsa.reports.text import json_text
from sinapsa.reports.verdicts import GRADES, verdicts
from sinapsa.tables.answers import classes_of
from sinapsa.tables.grid import value_text
from sinapsa.tables.inputs import spans
from sinapsa.tables.model import TableModel
from sinapsa.tables.table import counted, listed

MOST_INPUTS_SHOWN, _MOST_ROWS_NAMED = 15, 10
_ABOUT_TARGETS = (
    "expected_rmse",
    "loo_rmse",
    "rmse_with_outliers",
    "target_std",
    "noise",
    "noise_varies",
    "log_target",
    "target_range",
    "expected_accuracy",
    "baseline_accuracy",
)


def summary_text(model: TableModel, as_json: bool) -> str:
    summary = summarize(model)
    return json_text(summary) if as_json else in_words(summary)


def summarize(model: TableModel) -> dict[str, Any]:
    estimator, report = model.estimator, model.estimator.report_
    targets = []
    for i, name in enumerate(model.targets):
        facts = {key: report[key] for key in _ABOUT_TARGETS if key in report}
        facts = {key: value[i] if isinstance(value, list) else value for key, value in facts.items()}
        target = {"name": name, **facts} | ({"classes": classes_of(model)} if classes_of(model) else {})
        if _one_row_dominates(estimator, i):
            target["one_row_dominates"] = True
        targets.append(target | {"errors": verdicts(model, target, i)})

    inputs, relevance, wrapping = [], getattr(estimator, "relevance_", None), _wrapping(model)
    levels = dict(report.get("levels", ()))
    for source, place in zip(model.inputs, spans(model.inputs), strict=True):
        entry: dict[str, Any] = {"name": source.name, "kind": source.kind}
        if relevance is not None:
            entry["relevance"] = float(relevance[place].sum())
        bounds = estimator.bounds_[place]
        if source.categories:
            entry["categories"] = list(source.categories)
        else:
            entry["range"] = [value_text(source, b) if source.kind == "date" else b.item() for b in bounds.T]
            # The numbers of subjects are labels, with nothing between them.
            if place.start in levels and not (model.subjects and model.subjects.column == source.name):
                entry["levels"] = levels[place.start]
        inputs.append(entry | wrapping.get(place.start, {}))
    kind = type(getattr(estimator, "interpolator", estimator)).__name__
    summary = {"model": kind, "rows": report.get("rows"), "targets": targets, "inputs": inputs}
    odd = list(model.outlier_rows) or [int(row) + 1 for row in report.get("outliers", ())]
    return summary | {"outlier_rows": odd, "rows_of_file": bool(model.outlier_rows), "report": report}


def _one_row_dominates(estimator: Any, index: int) -> bool:
    """Whether a row that the fit trusts makes over half of the squared error."""
    if hasattr(estimator, "classes_") or len(residuals := getattr(estimator, "loo_residuals_", ())) < 20:
        return False
    sizes = np.abs(np.reshape(residuals, (len(residuals), -1))[:, index])
    sizes[list(getattr(estimator, "outliers_", ()))] = 0
    return bool(0 < sizes.max() < np.inf and np.sum((sizes / sizes.max()) ** 2) < 2)


def _wrapping(model: TableModel) -> dict[int, dict[str, Any]]:
    """By position, what wraps round. A model that was fitted on a data frame may name its columns."""
    periods = getattr(model.estimator, "periodic", None) or {}
    facts: dict[Any, dict[str, Any]] = {column: {"period": period} for column, period in periods.items()}
    if (sphere := getattr(model.estimator, "sphere", None)) is not None:
        facts |= {sphere[0]: {"sphere": "longitude"}, sphere[1]: {"sphere": "latitude"}}
    names = model.encoded_names
    return {names.index(key) if isinstance(key, str) else key % len(names): facts[key] for key in facts}


def in_words(summary: dict[str, Any]) -> str:
    report, targets = summary["report"], summary["targets"]
    title = f"{summary['model']} for {listed([target['name'] for target in targets])}"
    title += f", from {counted(summary['rows'], 'row')} of {counted(len(summary['inputs']), 'input')}."
    if report.get("merged_rows"):
        title += f" Merged {counted(report['merged_rows'], 'row')} with repeated inputs."
    errors = [line for target in targets for line in _error_lines(target)]
    if errors and report.get("error_method"):
        errors.append(f"Estimated by: {report['error_method']}.")
    errors += [*method_lines(targets), *level_lines(summary["inputs"])]
    sections = {
        "What it chose": choice_lines(report, targets),
        "Error to expect on new rows": errors,
        "Rows that it distrusts": _outlier_lines(summary),
        "Which inputs matter" if "relevance" in summary["inputs"][0] else "Inputs": _input_lines(summary),
    }
    parts = ["\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines]
    return "\n\n".join([title, *parts])


def choice_lines(report: dict[str, Any], targets: list[dict[str, Any]]) -> list[str]:
    lines = []
    if "kernel" in report:
        centers = f" on {counted(report['centers'], 'centre')}" if report.get("centers") else ""
        form = {"tensor": ", as a product over the inputs", "additive": ", as a sum over the inputs"}
        lines.append(f"The {report['kernel']} kernel{centers}{form.get(report.get('stabilizer', ''), '')}.")
    if len(layers := report.get("layers", ())) > 2:
        committee = f", the mean of {report['members']} networks side by side" * (report["members"] > 1)
        units = " and ".join(map(str, layers[1:-1]))
        lines.append(f"Hidden layers of {units} {report['activations'][0]} units{committee}.")
    if "margin" in report:
        lines.append(f"{counted(report['updates'], 'update')}; the margin is {report['margin']:.3g}.")
    if "prototypes" in report:
        lines.append(
            f"{counted(report['prototypes'], 'prototype')}, up to {report['prototypes_per_class']} a class."
        )
    if report.get("additive") and report.get("stabilizer") != "additive":
        lines.append("Each input also has an effect of its own, added to their joint effect.")
    if report.get("warped"):
        lines.append("Some inputs are bent towards a logarithmic scale.")
    if trend := {1: "linear", 2: "quadratic", 3: "cubic"}.get(report.get("degree", 0)):
        lines.append(f"A {trend} trend underneath.")
    if isinstance(smoothing := report.get("smoothing"), int | float):
        lines.append(
            f"Smoothing {smoothing:.3g}." if smoothing else "No smoothing: it passes through the data."
        )
    if len(groups := report.get("output_groups", ())) > 1:
        first = listed([targets[k]["name"] for k in groups[0]])
        lines.append(
            f"The targets are unlike, so it has {len(groups)} kernels. The above is that of {first}."
        )
    if logged := [target["name"] for target in targets if target.get("log_target")]:
        lines.append(f"It fits the logarithm of {listed(logged)}, and answers in the original units.")
    if uneven := [target["name"] for target in targets if target.get("noise_varies")]:
        lines.append(f"The noise in {listed(uneven)} varies over the inputs, and the error bars follow it.")
    kept: dict[str, list[str]] = {}
    for target in targets:
        kept.setdefault(_kept_range(*(target.get("target_range") or (None, None))), []).append(target["name"])
    lines += [f"It keeps {listed(names)} {ends}." for ends, names in kept.items() if ends]
    if report.get("iterations") and report.get("stopped"):
        steps = counted(report["iterations"], "iteration")
        lines.append(f"The {report['solver']} solver took {steps} ({report['stopped']}).")
    return lines


def _kept_range(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f"at or below {high:g}"
    return f"at or above {low:g}" if high is None else f"between {low:g} and {high:g}"


def _error_lines(target: dict[str, Any]) -> list[str]:
    name, (own, *others) = _flat(target["name"]), target["errors"]
    if "expected_rmse" not in target and "expected_accuracy" not in target:
        return []

    def figures(verdict: dict[str, Any]) -> str:
        error, guess = verdict["error"], verdict["guess"]
        if error is None:
            return "too few rows to tell."
        if "classes" in target:
            return (
                f"right about {1 - error:.1%} of the time, among {len(target['classes'])} classes. "
                f"Always naming the commonest gets {1 - guess:.1%}."
            )
        return f"about {rounded(error)} (root mean square). Guessing the mean gives {rounded(guess)}."

    if others:
        return [f"{name}, for {v['rows']}: {figures(v)} {GRADES[v['grade']]}." for v in target["errors"]]
    lines = [f"{name}: {figures(own)}"]
    if own["grade"] == "none" and "classes" not in target:
        one = f"One row makes most of this error; look for a slip in {name}."
        lines.append(
            one if target.get("one_row_dominates") else f"These inputs say almost nothing about {name}."
        )
    return lines


def method_lines(targets: list[dict[str, Any]]) -> list[str]:
    """How the errors for new subjects and later dates were measured."""
    tested = [verdict for verdict in targets[0]["errors"] if "method" in verdict]
    return [f"For {verdict['rows']}: {verdict['method']}." for verdict in tested]


def level_lines(inputs: list[dict[str, Any]]) -> list[str]:
    names = [entry["name"] for entry in inputs if entry.get("levels") == 2]
    verb = "takes" if len(names) == 1 else "take"
    return [f"{listed(names)} {verb} only two levels, which leaves curvature untested."] * bool(names)


def _outlier_lines(summary: dict[str, Any]) -> list[str]:
    if not (rows := summary["outlier_rows"]):
        return []
    where = "of the file" if summary["rows_of_file"] else "of the training data, counted from 1"
    them = "it" if len(rows) == 1 else "them"
    lines = [
        f"Row{'s' * (len(rows) > 1)} {listed(rows, _MOST_ROWS_NAMED)} {where}: far from what the other rows "
        f"say. Check {them} for a slip in typing or measuring."
    ]
    return lines + [
        f"{_flat(target['name'])}: the error is {rounded(target['expected_rmse'])} without {them}, "
        f"and {rounded(target['rmse_with_outliers'])} with {them}."
        for target in summary["targets"][:MOST_INPUTS_SHOWN]
        if "rmse_with_outliers" in target
    ]


def _input_lines(summary: dict[str, Any]) -> list[str]:
    ranked = sorted(summary["inputs"], key=lambda entry: -entry.get("relevance", 0))
    shown, rest = ranked[:MOST_INPUTS_SHOWN], ranked[MOST_INPUTS_SHOWN:]
    width = max(len(_flat(entry["name"])) for entry in shown)
    lines = []
    for entry in shown:
        share = f"{entry['relevance']:4.0%}  " if "relevance" in entry else ""
        lines.append(f"{share}{_flat(entry['name']):{width}}  {range_text(entry)}")
    if rest:
        share = f"{sum(entry['relevance'] for entry in rest):4.0%}  " if "relevance" in rest[0] else ""
        lines.append(f"{share}{counted(len(rest), 'other input')}")
    return lines


def range_text(entry: dict[str, Any]) -> str:
    """What an input of a summary covered in training."""
    ends = [end if isinstance(end, str) else f"{end:.7g}" for end in entry.get("range", ())]
    if "period" in entry:
        ends[1] += f", repeating every {entry['period']:g}{' days' * (entry['kind'] == 'date')}"
    if "sphere" in entry:
        ends[1] += f", as {entry['sphere']} on the globe"
    return " to ".join(ends) or listed(entry["categories"])


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"  # 1230, not 1.23e+03


def _flat(name: str) -> str:
    return name.replace("\n", " ").replace("\t", " ")
