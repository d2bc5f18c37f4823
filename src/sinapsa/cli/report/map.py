"""The page about a self-organizing map."""

from typing import Any

import numpy as np

from sinapsa.cli.mapping import TableMap, map_panels
from sinapsa.cli.report.page import about_file, new_page
from sinapsa.tables.table import Table

_UNUSUAL_ROWS, _TRAITS, _MOST_VECTOR_UNITS = 10, 3, 150
# A cluster's mean must lie this many standard deviations from the whole's to be worth naming.
_NOTABLE = 0.3


def write_map_report(path: str, mapped: TableMap, table: Table) -> None:
    som, (rows, columns) = mapped.som, mapped.som.shape_
    overviews = 3 + (mapped.label is not None)
    with new_page() as page:
        panels = []
        for i, (title, draw) in enumerate(map_panels(mapped)):
            width = 4.4 if i < overviews else 3.3
            axes = page.axes(width, 0.25 + 0.76 * width * np.clip(rows / columns, 0.3, 1.3))
            draw(axes, som).set_rasterized(rows * columns > _MOST_VECTOR_UNITS)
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
        entries.append(entry | {"traits": [(mapped.names[k], apart[k] > 0) for k in notable]})
    return entries
