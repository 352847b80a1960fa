"""Random pictures with the statistics of projections and of slices, and the faint objects to plant in any."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import fft, ndimage, special

Field = NDArray[np.floating]

SIDE = 192
_GRID = np.mgrid[:SIDE, :SIDE].astype(np.float32)
_FREQUENCIES = np.meshgrid(fft.fftfreq(SIDE), fft.rfftfreq(SIDE), indexing="ij")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _rotated(rng: Generator, rows: Field, columns: Field) -> tuple[Field, Field]:
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * rows + sin * columns, cos * columns - sin * rows


def _field(rng: Generator, exponent: float, longest: float = SIDE, stretch: float = 1) -> Field:
    """Unit-variance Gaussian field with power ∝ 1/f^exponent at wavelengths under `longest`."""
    along, across = _rotated(rng, *_FREQUENCIES)
    amplitude = ((along * stretch) ** 2 + across**2 + longest**-2) ** (-exponent / 4)
    field = fft.irfft2(fft.rfft2(rng.standard_normal((SIDE, SIDE))) * amplitude)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def _patches(rng: Generator) -> Field:
    """A smooth weight in (0, 1) that confines a structure to parts of the picture."""
    return special.expit(rng.uniform(1, 5) * (_field(rng, 7) + rng.normal(0, 0.6)))


def _frame(rng: Generator, warp: Field) -> tuple[Field, Field]:
    """Warped coordinates about a random origin, in a random direction."""
    rows, columns = _GRID + warp * rng.uniform(0, 1) - rng.uniform(0, SIDE, (2, 1, 1)).astype(np.float32)
    return _rotated(rng, rows, columns)


def _profile(rng: Generator, radius: Field, size: float) -> Field:
    """Path length through a solid, hollow, flat or soft body whose surface is at radius 1."""

    def chord(outer: float) -> Field:
        softness = 0.5 / size
        return np.sqrt(softness * np.logaddexp(0, (outer**2 - radius**2) / softness))

    match rng.integers(5):
        case 0:
            return chord(1)
        case 1:
            return 1.5 * (chord(1) - rng.uniform(0.4, 1) * chord(rng.uniform(0.6, 0.92)))
        case 2:
            return np.exp(-2 * radius**2)
        case _:
            return 0.7 * special.expit((1 - radius) * size / log_uniform(rng, 0.3, 2.5))


def _bodies(rng: Generator, warp: Field, zoom: float) -> Field:
    total = np.zeros((SIDE, SIDE), np.float32)
    for _ in range(rng.integers(6, 30)):
        size, power = zoom * log_uniform(rng, 1.5 if rng.random() < 0.5 else 8, 70), rng.choice([2, 2, 2, 4]).item()
        along, across = _frame(rng, warp)
        radius = (abs(along / (size * log_uniform(rng, 1, 5))) ** power + abs(across / size) ** power) ** (1 / power)
        body = _profile(rng, radius, size) * (_patches(rng) if size > 15 and rng.random() < 0.6 else 1)
        total += rng.normal(0, 0.14 * (size / zoom / 30) ** 0.4) * body
    return total


def _bars(rng: Generator, warp: Field, zoom: float) -> Field:
    """A family of curved, roughly parallel rods."""
    along, across = _frame(rng, warp)
    period, fill = zoom * log_uniform(rng, 9, 36), rng.uniform(0.25, 0.7)
    phase = (across + rng.normal(0, 0.006) / zoom * along**2) / period
    radius = abs(phase % 1 - 0.5) * 2 / fill
    return log_uniform(rng, 0.02, 0.16) * _profile(rng, radius, period * fill / 2) * _patches(rng)


def _strokes(rng: Generator, count: int, length: float, width: float, wander: float, spread: float) -> Field:
    """Random walks that start within `spread` pixels of one point, drawn with antialiasing."""
    fine = 3
    canvas = Image.new("F", (fine * SIDE, fine * SIDE))
    pen, centre = ImageDraw.Draw(canvas), rng.uniform(0, SIDE, 2)
    for _ in range(count):
        start = rng.normal(0, spread, 2)
        heading = np.arctan2(start[1], start[0]) + rng.normal(0, 0.5) + np.cumsum(rng.normal(0, wander, 16))
        steps = np.stack([np.cos(heading), np.sin(heading)], 1) * length * rng.uniform(0.4, 1) / 16
        path = fine * (centre + start + np.cumsum(steps, 0))
        thickness = max(1, round(fine * width * rng.uniform(0.5, 1.3)))
        pen.line(path.ravel().tolist(), rng.uniform(0.5, 1), thickness, "curve")
    return np.asarray(canvas.reduce(fine))


def _texture(rng: Generator, zoom: float) -> Field:
    stretch = log_uniform(rng, 1, 4) if rng.random() < 0.5 else 1
    field = _field(rng, rng.uniform(2.4, 4.5), zoom * log_uniform(rng, 8, 70), stretch)
    return log_uniform(rng, 0.002, 0.03) * field * _patches(rng)


def projection(rng: Generator) -> Field:
    """One picture, (SIDE, SIDE), with a contrast like that of a radiograph scaled to [0, 1]."""
    zoom = log_uniform(rng, 0.8, 1.4) if rng.random() < 0.75 else log_uniform(rng, 1.4, 5)
    warp = rng.uniform(3, 14) * np.stack([_field(rng, 7), _field(rng, 7)])
    image = rng.uniform(0.03, 0.16) * _field(rng, rng.uniform(4.2, 7)) + _bodies(rng, warp, zoom)
    for _ in range(rng.integers(4)):
        image += _bars(rng, warp, zoom)
    for _ in range(rng.integers(1, 4)):
        image += _texture(rng, zoom)
    if rng.random() < 0.6:  # branching, vessel-like streaks
        streaks = _strokes(rng, int(rng.integers(15, 120)), 35 * zoom, zoom * rng.uniform(1, 3), 0.2, 35)
        image += log_uniform(rng, 0.015, 0.1) * ndimage.gaussian_filter(streaks, zoom * rng.uniform(0.5, 1.3))
    if rng.random() < 0.4:  # wires
        wires = _strokes(rng, int(rng.integers(1, 5)), 250, log_uniform(rng, 0.7, 3.5), rng.uniform(0, 0.2), 40)
        image += log_uniform(rng, 0.03, 0.4) * wires
    if rng.random() < 0.3:  # saturation, as in the air around a body
        knee, floor = log_uniform(rng, 0.005, 0.08), float(np.quantile(image, rng.uniform(0.05, 0.4)))
        image = knee * np.logaddexp(0, (image - floor) / knee)
    if rng.random() < 0.3:  # a collimator's or a picture's edge
        edge = _frame(rng, 0 * warp)[0] if rng.random() < 0.5 else _GRID[0] - rng.uniform(0, 60)
        inside = special.expit((edge + 20) / log_uniform(rng, 0.15, 2))
        image = inside * image + (1 - inside) * (image.min() - rng.uniform(0, 0.3))
    if rng.random() < 0.4:  # lettering
        marks = _strokes(rng, int(rng.integers(2, 14)), log_uniform(rng, 5, 22), rng.uniform(0.8, 2.5), 0.3, 6)
        image += rng.uniform(0.15, 0.8) * marks
    image = ndimage.gaussian_filter(image, rng.uniform(0, 0.55) * zoom)
    grain = log_uniform(rng, 0.0005, 0.007) * _field(rng, rng.uniform(0, 2), 8)
    return (image + grain).astype(np.float32)


def _enclosed(rng: Generator, image: Field, warp: Field, zoom: float) -> Field:
    """In smooth layers, such as a skull, fat and skin or a container, and then in air with a table."""
    along, across = _frame(rng, warp * rng.uniform(0, 0.6))
    distance = np.hypot(along / rng.uniform(1, 1.4), across) - rng.uniform(30, 110)
    layers = [rng.uniform(0.5, 1.7), rng.uniform(0.3, 1.2), rng.uniform(0.6, 1.7), rng.normal(-0.06, 0.05), 0.04]
    for value in [*(each for each in layers if rng.random() < 0.6), -1, rng.uniform(-0.7, 0.4), -1]:
        image = image + special.expit(distance / log_uniform(rng, 0.15, 0.7)) * (value - image)
        thickness = rng.uniform(6, 30) if value == -1 else log_uniform(rng, 0.8, 6)
        distance = distance - zoom * thickness * np.exp(rng.uniform(0, 0.3) * _field(rng, 6))
    return image


def section(rng: Generator) -> Field:
    """One picture, (SIDE, SIDE), like a CT slice in units of 1000 HU: bodies replace each other, not add up."""
    zoom = log_uniform(rng, 0.7, 2.5)
    warp = rng.uniform(0, 12) * np.stack([_field(rng, 6), _field(rng, 6)])
    image = log_uniform(rng, 0.0003, 0.02) * _field(rng, 6)
    is_plain = rng.random() < 0.15  # a test object
    sizes = [zoom * log_uniform(rng, 1.5, 60) for _ in range(rng.integers(4) if is_plain else rng.integers(12, 60))]
    for size in sorted(sizes, reverse=True):
        along, across = _frame(rng, warp)
        stretch = log_uniform(rng, 1, 8 if rng.random() < 0.3 else 1.8)
        depth = size - np.hypot(along / stretch, across) + rng.choice([0, 0.12]) * size**0.7 * _field(rng, 4.5, 30)
        value = rng.choice([rng.normal(0, 0.07), rng.uniform(0.15, 0.5), -rng.uniform(0.7, 1)], p=[0.7, 0.17, 0.13])
        inside = value + (_texture(rng, zoom / 2) if rng.random() < 0.4 else 0)
        if value > 0.15 and rng.random() < 0.6:  # a bone's cortex
            inside = inside + rng.uniform(0.2, 0.9) * special.expit(3 * (zoom * rng.uniform(0.7, 2) - depth))
        if value < -0.6 and size > 12 and not is_plain:  # a lung's vessels, along the slice and through it
            along_slice = _strokes(rng, 50, 22 * zoom, zoom * rng.uniform(0.6, 1.6), 0.2, 70)
            through = np.maximum(_field(rng, 4, 7 * zoom) - rng.uniform(1.2, 2.2), 0)
            inside = inside + rng.uniform(0.1, 0.6) * along_slice + rng.uniform(0.05, 0.4) * through
        image += special.expit(depth / log_uniform(rng, 0.2, 0.9)) * (inside - image)
    if rng.random() < 0.45:
        image = _enclosed(rng, image * rng.choice([1, 0.15, 0.05]), warp, zoom)
    if not is_plain and rng.random() < 0.7:
        strands = _strokes(rng, int(rng.integers(5, 60)), 25 * zoom, zoom * rng.uniform(0.7, 2.5), 0.25, 60)
        image += log_uniform(rng, 0.02, 0.15) * strands + _texture(rng, zoom / 2)
        image += log_uniform(rng, 0.001, 0.012) * _field(rng, rng.uniform(0, 3), 6)
    return ndimage.gaussian_filter(image, rng.uniform(0.2, 0.7) * zoom).astype(np.float32)


def texture(rng: Generator) -> Field:
    """A dense, even texture, (SIDE, SIDE), such as trabecular bone: blobs, ridges or stripes of one size."""
    along, across = _rotated(rng, *_FREQUENCIES)
    frequency, stretch = log_uniform(rng, 0.03, 0.2), log_uniform(rng, 1, 3) if rng.random() < 0.6 else 1
    distance = np.hypot(along * stretch, across) - frequency * rng.choice([0, 1, 1])
    if rng.random() < 0.2:
        distance = np.hypot(along, abs(across) - frequency) * 3
    amplitude = np.exp(-0.5 * (distance / (frequency * rng.uniform(0.15, 0.6))) ** 2)
    field = fft.irfft2(fft.rfft2(rng.standard_normal((SIDE, SIDE))) * amplitude)
    field = field / field.std() + rng.normal(0, 0.4)
    field = (field, np.tanh(rng.uniform(1, 4) * field), np.exp(-rng.uniform(0.5, 3) * field**2))[rng.integers(3)]
    field = ndimage.gaussian_filter(field, rng.uniform(0.2, 0.7)) / field.std()
    where = _patches(rng) if rng.random() < 0.5 else 1
    return (log_uniform(rng, 0.02, 0.2) * field * where + rng.uniform(0, 0.1) * _field(rng, 6)).astype(np.float32)


def faint_objects(rng: Generator, side: int) -> Field:
    """Discs, nodules and short lines near the limit of detection, (side, side), in noise deviations."""
    total = np.zeros((side, side), np.float32)
    for _ in range(rng.integers(2, 11)):
        along, across = _rotated(rng, *(_GRID[:, :side, :side] - rng.uniform(0, side, (2, 1, 1)).astype(np.float32)))
        size = log_uniform(rng, 1.5, 8)
        match rng.integers(8):
            case 0:
                shape = np.exp(-(along**2 + across**2) / size**2) * 1.4
            case 1 | 2 | 3:
                shape = np.exp(-((across / log_uniform(rng, 0.7, 1.6)) ** 2)) * special.expit(3 * size - abs(along))
            case _:
                shape = special.expit(
                    (size - np.hypot(along / log_uniform(rng, 1, 1.4), across)) / rng.uniform(0.15, 0.7)
                )
        total += rng.choice([-1, 1]) * log_uniform(rng, 0.55, 2.8) * (3 / size) ** 0.75 * shape
    return total


def specks(rng: Generator, side: int) -> Field:
    """Gaussian spots like microcalcifications, near the limit of detection: (side, side), in noise deviations."""
    count = rng.integers(3, 10)
    widths = np.exp(rng.uniform(np.log(0.75), np.log(1.9), (count, 1)))
    peaks = rng.choice([-1, 1], (count, 1)) * rng.uniform(1.3, 3.8, (count, 1)) / widths
    down, across = np.exp(-0.5 * ((np.arange(side) - rng.uniform(0, side, (2, count, 1))) / widths) ** 2)
    return ((peaks * down).T @ across).astype(np.float32)
