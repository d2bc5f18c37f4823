"""A short round trip through random cities, by a Hopfield-Tank network and by a ring map."""

import numpy as np
from matplotlib.figure import Figure

from sinapsa import SOM, HopfieldTankTour


def main(picture: str, small: bool = False) -> dict[str, float]:
    cities = np.random.default_rng(0).random((12 if small else 40, 2))
    # The ring stretches through the cities, which are then visited in the order of their units.
    ring = SOM(8 * len(cities), wrap=True, epochs=100, random_state=0)
    tours = {
        "As listed": np.arange(len(cities)),
        "Hopfield-Tank": HopfieldTankTour(random_state=0).fit(cities).tour_,
        "Ring map": np.argsort(ring.fit_predict(cities)),
    }

    figure, lengths = Figure(figsize=(9, 3.6), layout="constrained"), {}
    for axes, (name, tour) in zip(figure.subplots(1, 3), tours.items(), strict=True):
        path = cities[np.append(tour, tour[0])]
        lengths[name] = float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
        print(f"{name}: length {lengths[name]:.3f}")
        axes.plot(*path.T, "o-", linewidth=1, markersize=4, markerfacecolor="black", markeredgewidth=0)
        axes.set(title=f"{name}: {lengths[name]:.2f}", aspect="equal", xticks=[], yticks=[])
    figure.savefig(picture, dpi=85)
    return lengths


if __name__ == "__main__":
    main("travelling_salesman.png")
