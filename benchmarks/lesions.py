"""How much of a faint nodule's or thin line's contrast survives denoising.

Each image is denoised with and without the planted shapes, under the same noise. What survives is
the difference's least-squares projection on the shapes.
"""

import numpy as np
from scipy import ndimage

import coldpost
from benchmarks.data import NAMES, clean_image, noisy_image
from benchmarks.rival import run_bm3d

CONDITION, NOISE = "mild", 0.03
ROWS, COLUMNS = np.mgrid[:256, :256]


def planted(rng: np.random.Generator) -> dict[tuple[str, int], np.ndarray]:
    """By shape and peak contrast in noise deviations: nine of each, in random cells of a grid."""
    cells = iter(rng.permutation([(row, column) for row in range(38, 220, 36) for column in range(38, 220, 36)]))
    shapes = {(kind, contrast): np.zeros(ROWS.shape) for kind in ("nodule", "line") for contrast in (1, 2)}
    for (kind, contrast), layer in shapes.items():
        for _ in range(9):
            (row, column), angle = next(cells), rng.uniform(0, np.pi)
            along = (ROWS - row) * np.cos(angle) + (COLUMNS - column) * np.sin(angle)
            across = (ROWS - row) * np.sin(angle) - (COLUMNS - column) * np.cos(angle)
            nodule, line = (
                np.exp(-(along**2 + across**2) / (2 * 2.0**2)),
                np.exp(-(across**2) / (2 * 0.6**2)) * (abs(along) < 12),
            )
            layer += contrast * NOISE * (nodule if kind == "nodule" else line)
    return shapes


DENOISERS = {
    "coldpost": lambda noisy: coldpost.denoise(noisy).mean,
    "BM3D": lambda noisy: run_bm3d(noisy, CONDITION)[0],
    "blur of 1 px": lambda noisy: ndimage.gaussian_filter(noisy, 1),
}

if __name__ == "__main__":
    for label, denoiser in DENOISERS.items():
        rng, kept = np.random.default_rng(0), []
        for name in NAMES:
            shapes, noisy = planted(rng), noisy_image(clean_image(name), CONDITION)
            difference = denoiser(noisy + sum(shapes.values())) - denoiser(noisy)
            kept.append([np.vdot(difference, layer) / np.vdot(layer, layer) for layer in shapes.values()])
        print(
            label,
            *(
                f"{kind} at {contrast} sd: {share:.0%}"
                for (kind, contrast), share in zip(shapes, np.mean(kept, 0), strict=True)
            ),
            sep=" | ",
        )
