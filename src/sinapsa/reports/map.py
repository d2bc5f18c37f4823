"""The page about a self-organizing map."""

from typing import Any

import numpy as np

from sinapsa.frames.table import Table
from sinapsa.reports.mapping import TableMap, map_panels
from sinapsa.reports.page import about_file, new_page

_UNUSUAL_ROWS, _TRAITS = 10, 3
_MOST_VECTOR_UNITS, _MOST_OUTLINED_UNITS = 150, 900
# A cluster's mean must lie this many standard deviations from the whole's to be worth naming.
_NOTABLE = 0.3
# By whether the input is a number, not a category's label, and whether the cluster has more of it.
_WORDS = {(True, True): "high", (True, False): "low", (False, True): "often", (False, False): "seldom"}


def write_map_report(path: str, mapped: TableMap, table: Table) -> None:
    som, (rows, columns) = mapped.som, mapped.som.shape_
    overviews = 3 + (mapped.label is not None)
    with new_page() as page:
        panels = []
        for i, (title, draw) in enumerate(map_panels(mapped)):
            width = 4.4 if i < overviews else 3.3
            axes = page.axes(width, 0.25 + 0.76 * width * np.clip(rows / columns, 0.3, 1.3))
            cells = draw(axes, som)
            cells.set(rasterized=rows * columns > _MOST_VECTOR_UNITS, in_layout=False)
            if rows * columns > _MOST_OUTLINED_UNITS:  # flat colours are quicker, and compress far better
                cells.set(linewidth=0, antialiased=False)
            panels.append((title, axes))
        unusual = mapped.distances.nlargest(_UNUSUAL_ROWS)
        units = mapped.units[unusual.index]
        labels = [None] * len(units) if mapped.label is None else mapped.label[unusual.index].fillna("")
        page.write(
            path,
            "map.html",
            **about_file(table),
            som=som,
            rows=len(mapped.units),
            inputs=len(mapped.names),
            label=None if mapped.label is None else mapped.label.name,
            overviews=panels[:overviews],
            planes=panels[overviews:],
            clusters=_clusters(mapped),
            unusual=list(zip(unusual.index, unusual, mapped.clusters[units], labels, strict=True)),
        )


def _clusters(mapped: TableMap) -> list[dict[str, Any]]:
    weights, hits = mapped.som.weights_, np.bincount(mapped.units, minlength=len(mapped.clusters))
    whole = np.average(weights, axis=0, weights=hits)
    spread = np.sqrt(np.average((weights - whole) ** 2, axis=0, weights=hits))
    of_rows, entries = mapped.clusters[mapped.units], []
    labels = {} if mapped.label is None else dict(iter(mapped.label.groupby(of_rows)))
    for cluster in np.unique(of_rows):
        own = hits * (mapped.clusters == cluster)
        apart = (np.average(weights, axis=0, weights=own) - whole) / np.where(spread > 1e-12, spread, np.inf)
        notable = [k for k in np.argsort(-np.abs(apart))[:_TRAITS] if abs(apart[k]) > _NOTABLE]
        entry = {"number": cluster, "rows": int(own.sum()), "label": None, "share": None}
        if cluster in labels and len(known := labels[cluster].dropna()):
            if known.dtype.kind == "f":
                entry["label"] = f"mean {known.mean():.4g}"
            else:
                counts = known.value_counts(normalize=True)
                entry |= {"label": counts.index[0], "share": counts.iloc[0]}
        traits = [(_WORDS[mapped.numeric[k], apart[k] > 0], mapped.names[k]) for k in notable]
        entries.append(entry | {"traits": traits})
    return entries
