"""A real scan, reconstructed from every fourth view and scored on the others: `tooth [PICTURE.png]`."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage.transform import iradon, radon

import coldpost
from benchmarks.data import folder
from benchmarks.total_variation import own_projector, total_variation
from coldpost.images.image import Array
from coldpost.operators import Radon

_WINDOWS = ("ramp", "shepp-logan", "hann")


def main(picture: str | None = None) -> None:
    file = np.load(folder() / "sinograms" / "tooth.npz")
    views, angles, centre = file["sinogram"], file["angles"], float(file["centre"])
    used, shift = np.arange(len(views)) % 4 == 0, (0, centre - views.shape[1] // 2)
    operator = Radon(angles[used], centre, mend=False)  # the other views hold the detector's offsets too

    def error(image: Array) -> float:
        """Root mean square, with scikit-image's projector."""
        predicted = ndimage.shift(radon(image.copy(), angles[~used]).T, shift)
        return float(np.sqrt(np.mean((predicted - views[~used]) ** 2)))

    centred = ndimage.shift(views[used], np.negative(shift)).T
    result = coldpost.restore(views[used], operator)
    print(f"fast: {result.progress.seconds:.0f} s, noise {result.noise.deviations}", *result.warnings, flush=True)
    images = {"fast": result.mean}
    images |= {f"FBP, {name}": iradon(centred, angles[used], filter_name=name) for name in _WINDOWS}
    given, peak = (own_projector(operator, views.shape[1]), views[used], result.classical), result.classical.max()
    for weight in 3e-5, 1e-4, 3e-4, 1e-3:
        images[f"TV, {weight}"] = total_variation(*given, weight * peak, 150) * operator.support(result.mean.shape)
    errors = {name: error(image) for name, image in images.items()}
    print(*(f"{name}: {value:.5f}" for name, value in errors.items()), sep="\n")
    if picture:
        best = [min((name for name in errors if name.startswith(kind)), key=errors.get) for kind in ("FBP", "TV")]
        strip = np.hstack([*(images[name] for name in best), result.mean, 10 * result.std])
        plt.imsave(picture, strip, cmap="gray", vmin=0, vmax=result.mean.max())


if __name__ == "__main__":
    main(*sys.argv[1:])
