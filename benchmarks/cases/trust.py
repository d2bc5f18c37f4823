"""Whether RBFRegressor's stated error and intervals can be believed, on generated problems and real tables.

Records are plain dictionaries, ready for JSON. To judge a part of a split:

    records = [judge(each) for each in problems("development", range(60))]
    print(report(records))
"""

import functools
import hashlib
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
import sklearn

from benchmarks.cases.regressor import gaussian_process
from benchmarks.harness import case, geometric_mean, rmse
from benchmarks.trust_problems import problems
from sinapsa import RBFRegressor

FLOOR = 1e-3  # errors under this share of the target's spread count as this share
_FIELDS = ("name", "split", "index", "shape", "family", "design", "noise", "inputs", "idle", "rows")


def _cache_path():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return folder / "sinapsa-benchmarks" / f"trust-gp-{sklearn.__version__}.json"


def _cached_errors():
    try:
        return json.loads(_cache_path().read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return {}


def gp_error(problem):
    """The RMSE of scikit-learn's Gaussian process from the truth, kept in the user's cache folder."""
    # The digest retires an entry when the generator changes; single precision ignores last digits.
    arrays = problem.X, problem.y, problem.queries[:10], problem.truth[:10]
    digest = hashlib.sha256(b"".join(array.astype(np.float32).tobytes() for array in arrays))
    key = f"{problem.name} {digest.hexdigest()[:12]}"
    if (error := _cached_errors().get(key)) is None:
        with warnings.catch_warnings(action="ignore"):
            peer = gaussian_process(problem.inputs).fit(problem.X, problem.y)
            error = rmse(peer.predict(problem.queries), problem.truth)
        path = _cache_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_text(json.dumps(_cached_errors() | {key: error}, indent=0))
        draft.replace(path)
    return error


@functools.cache
def _warm_up():
    """Keep compilation out of the first fit's time."""
    X = np.random.default_rng(0).random((200, 3))
    RBFRegressor().fit(X, np.sin(3 * X).sum(axis=1))


def _fit_and_ask(make, X, y, queries):
    """Predictions, the ends of the 95% intervals, the stated error and the fit's times."""
    with warnings.catch_warnings(action="ignore"):
        _warm_up()
        start, cpu_start = time.perf_counter(), time.process_time()
        model = make().fit(X, y)
        times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
        low, high = model.predict_interval(queries)
        return model.predict(queries), low, high, float(model.report_["expected_rmse"][0]), times


def judge(problem, make=RBFRegressor, peer=True):
    """The record of one fit. Errors are floored, and given as shares of the target's spread.

    `true` is the RMSE from new observations, which `stated` claims to be. `error` and `gp_error` are from the
    noise-free function. With `peer=False` the Gaussian process is left out, and its figures are NaN.
    """
    predicted, low, high, stated, times = _fit_and_ask(make, problem.X, problem.y, problem.queries)

    def floored(error):
        # A NaN would pass every threshold.
        return np.inf if np.isnan(error) else max(error / problem.spread, FLOOR)

    margin = FLOOR * problem.spread
    record = {name: getattr(problem, name) for name in _FIELDS} | {
        "noise_level": problem.noise_level,
        "stated": floored(stated),
        "true": floored(rmse(predicted, problem.observed)),
        "coverage": float(np.mean((low - margin <= problem.observed) & (problem.observed <= high + margin))),
        "error": floored(rmse(predicted, problem.truth)),
        "gp_error": floored(gp_error(problem)) if peer else np.nan,
    }
    record["true_over_stated"] = record["true"] / record["stated"] if record["true"] < np.inf else np.inf
    record["error_over_gp"] = record["error"] / record["gp_error"]
    return record | times


def summary(records):
    """The measures of trust over some records. Shares run from 0 to 1."""
    ratio, coverage, to_gp = (
        np.array([record[name] for record in records])
        for name in ("true_over_stated", "coverage", "error_over_gp")
    )
    return {
        "problems": len(records),
        "understated_3x": float(np.mean(ratio > 3)),
        "worst_ratio": float(ratio.max()),
        "count_over_10x": int(np.sum(ratio > 10)),
        "overstated_4x": float(np.mean(ratio < 1 / 4)),
        "covered_under_80": float(np.mean(coverage < 0.8)),
        "mean_coverage": float(coverage.mean()),
        "over_twice_gp": np.nan if np.isnan(to_gp).any() else float(np.mean(to_gp > 2)),
        "mean_over_gp": geometric_mean(to_gp),
        "seconds": sum(record["seconds"] for record in records),
        "cpu_seconds": sum(record["cpu_seconds"] for record in records),
    }


# Each key with its heading and format.
_SUMMARY_COLUMNS = {
    "problems": ("Problems", "d"),
    "understated_3x": ("True over 3x stated", ".1%"),
    "worst_ratio": ("Worst ratio", ".3g"),
    "count_over_10x": ("Over 10x", "d"),
    "overstated_4x": ("Stated over 4x true", ".1%"),
    "covered_under_80": ("Cover under 80%", ".1%"),
    "mean_coverage": ("Mean cover", ".1%"),
    "over_twice_gp": ("Error over 2x GP's", ".1%"),
    "mean_over_gp": ("Error / GP's, geometric mean", ".3f"),
    "seconds": ("Fits, s", ".1f"),
    "cpu_seconds": ("CPU, s", ".1f"),
}
_PROBLEM_COLUMNS = {
    "stated": ("Stated", ".3g"),
    "true": ("True", ".3g"),
    "true_over_stated": ("True / stated", ".3g"),
    "coverage": ("Cover", ".1%"),
    "error": ("Error", ".3g"),
    "error_over_gp": ("Error / GP's", ".3g"),
}
_TABLE_COLUMNS = {
    "rows": ("Rows", ",d"),
    "inputs": ("Inputs", "d"),
    "test_rows": ("Test rows", ",d"),
    "worst_fifth": ("Cover, worst fifth", ".1%"),
    "coverage": ("Cover", ".1%"),
    "rmse": ("RMSE", ".4g"),
    "stated": ("Stated", ".4g"),
    "seconds": ("Fit, s", ".1f"),
    "cpu_seconds": ("CPU, s", ".1f"),
}


def _markdown(title, columns, named_rows):
    lines = [[title, *(heading for heading, _ in columns.values())], ["---"] * (len(columns) + 1)]
    for name, row in named_rows:
        lines.append([name, *(format(row[key], style) for key, (_, style) in columns.items())])
    return "\n" + "\n".join("| " + " | ".join(line) + " |" for line in lines)


def breakdown(records, by):
    """The summary for each value of a field, such as "design" or "family", as a printed table."""
    kinds = sorted({record[by] for record in records})
    rows = [(str(kind), summary([record for record in records if record[by] == kind])) for kind in kinds]
    return _markdown(by.capitalize(), _SUMMARY_COLUMNS, rows)


def report(records, worst=12):
    """The summary, its breakdowns, and the worst problems by each measure, as printed tables."""
    parts = [_markdown("", _SUMMARY_COLUMNS, [("all", summary(records))])]
    parts += [breakdown(records, by) for by in ("design", "shape", "noise")]
    for title, key, largest_first in (
        ("Most understated", "true_over_stated", True),
        ("Most overstated", "true_over_stated", False),
        ("Least covered", "coverage", False),
        ("Furthest behind the GP", "error_over_gp", True),
    ):
        known = [record for record in records if not np.isnan(record[key])]
        if ranked := sorted(known, key=lambda record: record[key], reverse=largest_first)[:worst]:
            parts.append(_markdown(title, _PROBLEM_COLUMNS, [(record["name"], record) for record in ranked]))
    return "\n".join(parts)


@case
def trust_development(data):
    """400 generated problems to develop on. The goals are those of trust-held-out."""
    yield report([judge(each) for each in problems("development")])


@case
def trust_held_out(data):
    """1,000 problems of other seeds and other families of functions, to report on.

    Goals: true error over 3x the stated in 2%, and over 10x in none; stated over 4x the true in 8%; coverage
    under 80% in 2%; error over twice the GP's in 1%, and 0.7 of it in geometric mean.
    """
    yield report([judge(each) for each in problems("held-out")])


def _numbers(frame):
    """Inputs and targets without gaps. Text is one-hot, unless that would add over 30 columns."""
    import pandas as pd

    frame = frame.loc[:, frame.isna().mean() < 0.05].dropna()
    inputs = frame.iloc[:, :-1]
    numeric, one_hot = inputs.select_dtypes("number"), pd.get_dummies(inputs)
    inputs = one_hot if one_hot.shape[1] - numeric.shape[1] <= 30 else numeric
    return np.ascontiguousarray(inputs, float), frame.iloc[:, -1].to_numpy(float)


def real_tables(data):
    """The name, then training inputs and targets and the test ones, of each table with 300 rows to spare.

    A random third is held out, but from 300 to 5,000 rows; 50 to 3,000 of the rest train. A table published
    as NAME_train and NAME_validation keeps that split.
    """
    import pandas as pd

    if data.folder is None:
        raise SystemExit("This case reads public tables: name their folder with --data DIR.")
    for path in [*sorted(data.folder.glob("*.csv")), *sorted(data.folder.glob("tables/*.csv"))]:
        frame = pd.read_csv(path, na_values="?")
        target = frame.iloc[:, -1]
        if path.stem.endswith("_validation") or target.dtype.kind not in "if" or target.nunique() <= 2:
            continue
        name, (X, y) = path.stem.removesuffix("_train"), _numbers(frame)
        if (validation := path.with_stem(f"{name}_validation")).exists():
            queries, observed = _numbers(pd.read_csv(validation, na_values="?"))
        else:
            order = np.random.default_rng(0).permutation(len(y))
            test, training = np.split(order, [np.clip(len(y) // 3, 300, 5000)])
            X, y, queries, observed = X[training], y[training], X[test], y[test]
        if len(y) >= 50 and len(observed) >= 300:
            yield name, X[:3000], y[:3000], queries, observed


def judge_table(name, X, y, queries, observed, make=RBFRegressor):
    """The record of one table. `fifths` holds the coverage from the lowest predictions to the highest."""
    predicted, low, high, stated, times = _fit_and_ask(make, X, y, queries)
    covered = (low <= observed) & (observed <= high)
    fifths = [float(part.mean()) for part in np.array_split(covered[np.argsort(predicted, kind="stable")], 5)]
    return {
        "name": name,
        "rows": len(y),
        "inputs": X.shape[1],
        "test_rows": len(observed),
        "fifths": fifths,
        "worst_fifth": min(fifths),
        "coverage": float(covered.mean()),
        "rmse": rmse(predicted, observed),
        "stated": stated,
    } | times


def table_report(records):
    under = sum(record["worst_fifth"] < 0.88 for record in records)
    return (
        _markdown("Table", _TABLE_COLUMNS, [(record["name"], record) for record in records])
        + f"\n\nWorst fifth covered under 88%: {under} of {len(records)} tables, {under / len(records):.0%}"
    )


@case
def trust_tables(data):
    """Real tables. Goal: 95% intervals cover 88% of every fifth, by prediction, in nine tables of ten."""
    records = [judge_table(*table) for table in real_tables(data)]
    if not records:
        raise SystemExit(f"No regression table in {data.folder} has 300 rows to spare.")
    yield table_report(records)
