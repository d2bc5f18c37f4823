"""Compress a photograph 8 to 1: each block of 64 pixels passes through 8 hidden units of one byte each."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

from sinapsa import Recirculation

CREDIT = (
    "Photograph: danielbuechele, flickr.com/photos/danielbuechele/6061409035, CC BY 2.0; cropped, in grey"
)


def grey(name, rows, columns):
    return load_sample_image(name)[rows, columns].mean(axis=2).round()


def blocks(image):
    return image.reshape(len(image) // 8, 8, -1, 8).swapaxes(1, 2).reshape(-1, 64)


def psnr(image, original):
    return float(10 * np.log10(255**2 / np.mean((image - original) ** 2)))


def main(picture: str, small: bool = False):
    side = 128 if small else 320
    # The network learns from another photograph, so its weights need not travel with this one.
    training = blocks(grey("flower.jpg", slice(424), slice(640)))
    photo = grey("china.jpg", slice(32, 32 + side), slice(64, 64 + side))
    network = Recirculation(8, epochs=10 if small else 200, random_state=0).fit(training)

    hidden = network.transform(blocks(photo))
    low, step = hidden.min(axis=0), np.ptp(hidden, axis=0) / 255
    code = np.round((hidden - low) / step).astype(np.uint8)
    restored = network.inverse_transform(low + step * code).clip(0, 255)
    restored = restored.reshape(side // 8, -1, 8, 8).swapaxes(1, 2).reshape(side, side)
    averaged = photo.reshape(-1, 2, side // 4, 4).mean(axis=(1, 3)).repeat(2, axis=0).repeat(4, axis=1)

    figures = {
        "ratio": photo.size / code.nbytes,
        "psnr": psnr(restored, photo),
        "psnr_of_averaging": psnr(averaged, photo),
    }
    print(f"{figures['ratio']:g} to 1, plus 16 numbers for the codes' ranges: {figures['psnr']:.1f} dB")
    print(f"Averaging every 8 pixels instead: {figures['psnr_of_averaging']:.1f} dB")

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    titles = "Original", f"Restored from an eighth, {figures['psnr']:.1f} dB"
    for axes, image, title in zip(figure.subplots(1, 2), (photo, restored), titles, strict=True):
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        axes.set(title=title, xticks=[], yticks=[])
    figure.supxlabel(CREDIT, fontsize=8)
    figure.savefig(picture, dpi=72)
    return figures


if __name__ == "__main__":
    main("image_compression.png")
