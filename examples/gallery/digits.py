"""Read handwritten digits, and see the forms of each digit that categorical learning finds."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sinapsa import CategoricalLearning, Madaline, ProbabilisticClassifier

CREDIT = "Data: E. Alpaydin's optical digits (UCI), as shipped with scikit-learn"


def main(picture: str, small: bool = False):
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=300 if small else 1200, stratify=y, random_state=0
    )
    models = ProbabilisticClassifier(), CategoricalLearning(5, random_state=0), Madaline()
    figures = {type(model).__name__: model.fit(X, y).score(X_test, y_test) for model in models}
    for name, accuracy in figures.items():
        print(f"{name}: {accuracy:.1%} of {len(y_test):,} unseen digits")

    figure = Figure(figsize=(7, 5), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(3.2, 1))
    top.suptitle(
        f"CategoricalLearning's five units for each digit: {figures['CategoricalLearning']:.1%} right"
    )
    for digit, column in enumerate(top.subplots(5, 10).T):
        for axes, unit in zip(column, models[1].weights_[models[1].prototype_labels_ == digit], strict=False):
            axes.imshow(unit.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)

    read = models[0].predict(X_test)
    bottom.suptitle(f"ProbabilisticClassifier, {figures['ProbabilisticClassifier']:.1%} right: some mistakes")
    for axes, row in zip(bottom.subplots(1, 10), np.flatnonzero(read != y_test), strict=False):
        axes.imshow(X_test[row].reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
        axes.set_title(f"{y_test[row]} as {read[row]}", fontsize=9)
    for axes in figure.axes:
        axes.set_axis_off()
    figure.supxlabel(CREDIT, fontsize=8)
    figure.savefig(picture, dpi=100)
    return figures


if __name__ == "__main__":
    main("digits.png")
