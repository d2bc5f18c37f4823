"""Ten handwritten digits, recalled by five memories from noisy cues and from their upper halves."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from sinapsa import BoltzmannMachine, BrainStateInABox, HammingNetwork, Hopfield


def main(picture: str, small: bool = False) -> dict[str, dict[str, float]]:
    digits = load_digits().data[:10] > 7
    wanted = np.tile(digits, (3 if small else 100, 1))
    cues = {
        "10% noise": wanted ^ (np.random.default_rng(0).random(wanted.shape) < 0.1),
        "upper half": np.where(np.arange(64) < 32, digits, np.nan),
    }
    memories = {
        "Hopfield, Hebb": Hopfield("hebb", random_state=0),
        "Hopfield, projection": Hopfield(random_state=0),
        "Brain state in a box": BrainStateInABox(),
        "Boltzmann machine": BoltzmannMachine(max_iter=200 if small else 1000, random_state=0),
        "Hamming network": HammingNetwork(),
    }

    rows, exact = {"Stored": [digits, digits], "Cue": list(cues.values())}, {}
    for name, memory in memories.items():
        memory.fit(digits)
        rows[name] = [memory.recall(cue) for cue in cues.values()]
        shares = [float((found == wanted[: len(found)]).all(axis=1).mean()) for found in rows[name]]
        exact[name] = dict(zip(cues, shares, strict=True))
        print(f"{name}: exact from", ", ".join(f"{cue} {share:.0%}" for cue, share in exact[name].items()))

    figure, colors = Figure(figsize=(10, 3.6), layout="constrained"), colormaps["binary"]
    for side, (axes, cue) in enumerate(zip(figure.subplots(1, 2, sharey=True), cues, strict=True)):
        tiles = np.array([row[side][:10] for row in rows.values()], float).reshape(-1, 10, 8, 8)
        sheet = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1)]).transpose(0, 2, 1, 3).reshape(-1, 100)
        axes.imshow(sheet, colors.with_extremes(bad="lightblue"), interpolation="nearest")
        axes.set(title=f"From {cue}", xticks=[], yticks=np.arange(len(rows)) * 10 + 4.5, yticklabels=rows)
    figure.supxlabel("Data: E. Alpaydin's optical digits (UCI), as shipped with scikit-learn", fontsize=8)
    figure.savefig(picture, dpi=100)
    return exact


if __name__ == "__main__":
    main("pattern_recall.png")
