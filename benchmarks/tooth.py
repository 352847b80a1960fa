"""A real scan, reconstructed from every fourth view and scored on the others: `tooth [PICTURE.png]`."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy import ndimage, optimize
from skimage.transform import iradon, radon
from torch import Tensor

import coldpost
from benchmarks.data import folder
from coldpost.images.image import Array
from coldpost.operators import Radon
from coldpost.operators.solver.least_squares import adjoint_of

_WINDOWS = ("ramp", "shepp-logan", "hann")


def total_variation(views: Array, operator: Radon, weight: float, steps: int = 150) -> Array:
    """Minimises ½‖A x − y‖² + weight · TV(x) over x ≥ 0, by L-BFGS-B from FBP, with TV rounded off near zero."""
    first = operator.classical(views, np.isfinite(views))
    unit, device = float(first.max()), torch.device("cpu")
    forward, target = operator.on(first.shape, device), torch.tensor(views / unit)
    back = adjoint_of(forward, first.shape, device)

    def variation(image: Tensor) -> Tensor:
        return (image.diff(dim=0)[:, :-1].square() + image.diff(dim=1)[:-1].square() + 2e-3**2).sqrt().sum()

    def loss(values: Array) -> tuple[float, Array]:
        image = torch.tensor(values.reshape(first.shape), dtype=torch.float32)
        residual, (slope, size) = forward(image) - target, torch.func.grad_and_value(variation)(image)
        gradient = back(residual) + weight * slope
        return float(residual.double().square().sum() / 2 + weight * size), gradient.double().numpy().ravel()

    options = {"maxiter": steps, "maxcor": 5, "ftol": 0}
    start, bounds = first.clip(0).ravel() / unit, optimize.Bounds(0)
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return unit * found.x.reshape(first.shape) * operator.support(first.shape)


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
    images |= {f"TV, {weight}": total_variation(views[used], operator, weight) for weight in (1, 3, 10, 30)}
    errors = {name: error(image) for name, image in images.items()}
    print(*(f"{name}: {value:.5f}" for name, value in errors.items()), sep="\n")
    if picture:
        best = [min((name for name in errors if name.startswith(kind)), key=errors.get) for kind in ("FBP", "TV")]
        strip = np.hstack([*(images[name] for name in best), result.mean, 10 * result.std])
        plt.imsave(picture, strip, cmap="gray", vmin=0, vmax=result.mean.max())


if __name__ == "__main__":
    main(*sys.argv[1:])
