"""Cancel mains hum in a simulated heartbeat with an Adaline that keeps learning as the hum drifts."""

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from sinapsa import Adaline

RATE, TAPS, BLOCK = 500, 10, 10  # samples a second, delays of the reference, samples between updates
WAVES = [(0.2, 0.03, 0.15), (0.37, 0.01, -0.15), (0.4, 0.012, 1.0), (0.43, 0.01, -0.25), (0.65, 0.05, 0.3)]


def main(picture: str, small: bool = False):
    rng, t = np.random.default_rng(0), np.arange(RATE * (4 if small else 8)) / RATE
    heart = sum(height * np.exp(-(((t % 0.85 - at) / width) ** 2) / 2) for at, width, height in WAVES)
    # The hum reaches the electrodes with a gain and a phase that change; the reference is the mains itself.
    recorded = heart + (0.8 + 0.05 * t) * np.sin(2 * np.pi * 50 * t + 1 + 0.25 * t)
    reference = np.sin(2 * np.pi * 50 * t) + 0.01 * rng.normal(size=len(t))
    delayed = sliding_window_view(np.pad(reference, (TAPS - 1, 0)), TAPS)

    # The unit can predict only the hum from the reference, so its error is the heartbeat.
    unit, cleaned = Adaline(learning_rate_init=0.008, shuffle=False, scale=False), recorded.copy()
    for start in range(0, len(t), BLOCK):
        now = slice(start, start + BLOCK)
        if start:
            cleaned[now] -= delayed[now] @ unit.coef_  # without the bias, which follows the baseline
        unit.partial_fit(delayed[now], recorded[now])
    fixed = recorded - delayed @ Adaline().fit(delayed[:RATE], recorded[:RATE]).coef_

    signals = {"recorded": recorded, "fixed": fixed, "adaptive": cleaned}
    figures = {
        name: float(10 * np.log10(heart[RATE:].var() / np.mean((signal - heart)[RATE:] ** 2)))
        for name, signal in signals.items()
    }
    titles = "Recorded", "A filter fixed after the first second", "The adaptive filter"
    figure = Figure(figsize=(8, 5), layout="constrained")
    for axes, name, title in zip(figure.subplots(3, sharex=True), signals, titles, strict=True):
        print(line := f"{title}: signal to noise {figures[name]:.1f} dB")
        axes.plot(t, signals[name], linewidth=0.6, antialiased=name == "adaptive")
        axes.set(title=line, ylabel="mV", xlim=(0, t[-1]))
    axes.set_xlabel("seconds")
    figure.savefig(picture, dpi=90)
    return figures


if __name__ == "__main__":
    main("noise_cancelling.png")
