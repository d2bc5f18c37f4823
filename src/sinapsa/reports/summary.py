"""What a model is and how far to trust it: as data for scripts, and in words."""

import math
from typing import Any

from sinapsa.reports.text import json_text
from sinapsa.tables.answers import classes_of
from sinapsa.tables.grid import value_text
from sinapsa.tables.inputs import spans
from sinapsa.tables.model import TableModel
from sinapsa.tables.table import counted, listed

MOST_INPUTS_SHOWN = 15
_ABOUT_TARGETS = (
    "expected_rmse",
    "target_std",
    "noise",
    "log_target",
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
        targets.append(
            {"name": name, **facts} | ({"classes": classes_of(model)} if classes_of(model) else {})
        )

    inputs, relevance, wrapping = [], getattr(estimator, "relevance_", None), _wrapping(model)
    for source, place in zip(model.inputs, spans(model.inputs), strict=True):
        entry: dict[str, Any] = {"name": source.name, "kind": source.kind}
        if relevance is not None:
            entry["relevance"] = float(relevance[place].sum())
        bounds = estimator.bounds_[place]
        if source.categories:
            entry["categories"] = list(source.categories)
        else:
            entry["range"] = [value_text(source, b) if source.kind == "date" else b.item() for b in bounds.T]
        inputs.append(entry | wrapping.get(place.start, {}))
    kind = type(getattr(estimator, "interpolator", estimator)).__name__
    return {"model": kind, "rows": report.get("rows"), "targets": targets, "inputs": inputs, "report": report}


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
    sections = {
        "What it chose": choice_lines(report, targets),
        "Error to expect on new rows": errors,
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
    if logged := [target["name"] for target in targets if target.get("log_target")]:
        lines.append(f"It fits the logarithm of {listed(logged)}, and answers in the original units.")
    if report.get("iterations") and report.get("stopped"):
        steps = counted(report["iterations"], "iteration")
        lines.append(f"The {report['solver']} solver took {steps} ({report['stopped']}).")
    return lines


def _error_lines(target: dict[str, Any]) -> list[str]:
    name = _flat(target["name"])
    if "expected_accuracy" in target:
        return [
            f"{name}: right about {target['expected_accuracy']:.1%} of the time, among "
            f"{len(target['classes'])} classes. "
            f"Always naming the commonest gets {target['baseline_accuracy']:.1%}."
        ]
    if "expected_rmse" not in target:
        return []
    error, spread = target["expected_rmse"], target["target_std"]
    if error is None or not math.isfinite(error):
        return [f"{name}: too few rows to tell."]
    line = f"{name}: about {rounded(error)} (root mean square). Guessing the mean gives {rounded(spread)}."
    weak = spread > 0 and error > 0.95 * spread
    return [line, *[f"These inputs say almost nothing about {name}."] * weak]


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
