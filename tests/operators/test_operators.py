import importlib.util
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.transform import downscale_local_mean, iradon, radon

from coldpost import ColdpostError
from coldpost.images.image import as_image
from coldpost.operators import Downsample, Inpaint, Linear, Radon
from coldpost.operators.solver.system import System
from coldpost.operators.solver.texture import Texture
from tests.support import CPU, ct_slice, rms

ANGLES = np.arange(0, 180, 6.0)


def applied(operator, image):
    return operator(torch.tensor(image)).numpy()


@st.composite
def operators(draw):
    side, rng = draw(st.integers(16, 30)), np.random.default_rng(draw(st.integers(0, 99)))
    factor, angles = draw(st.integers(2, 4)), draw(st.lists(st.floats(-360, 360), max_size=5))
    choices = [
        (Inpaint(rng.random((side, 20)) < 0.4), (side, 20)),
        (Downsample(factor, draw(st.sampled_from([0, 0.6, 2.5]))), (side * factor, 16 * factor)),
        (Radon([0, 50, *angles], draw(st.none() | st.floats(5, 14))), (side, side)),
        (Linear(lambda image: image.cumsum(-1)[..., ::2, :], (1, 1, side, 20)), (side, 20)),
    ]
    return draw(st.sampled_from(choices))


@given(operators())
def test_the_adjoint_is_the_transpose(drawn):
    (operator, shape), generator = drawn, torch.Generator().manual_seed(0)
    image = torch.randn(shape, generator=generator)
    data = torch.randn((measured := operator(image)).shape, generator=generator)
    gap = (measured * data).sum() - (image * operator.adjoint(data)).sum()
    assert abs(gap) < 1e-5 * measured.norm() * data.norm()


@pytest.mark.parametrize("blur", [0, 1.3])
def test_downsampling_is_a_blur_and_then_area_means(chest, blur):
    image = chest[:60, :90]
    expected = downscale_local_mean(ndimage.gaussian_filter(image, blur, mode="nearest"), 3)
    np.testing.assert_allclose(applied(Downsample(3, blur), image), expected, atol=1e-5)


@pytest.mark.parametrize(("side", "centre"), [(64, None), (65, None), (64, 27.4), (65, 39)])
def test_a_gaussian_projects_to_its_closed_form(side, centre):
    angles, (rows, columns) = np.array([0, 17.3, 90, 200, -45]), np.mgrid[:side, :side] - side // 2
    blob = np.exp(-((columns - 9) ** 2 + (rows + 5) ** 2) / 18)
    place = (centre or side // 2) + 9 * np.cos(np.radians(angles)) + 5 * np.sin(np.radians(angles))
    expected = 3 * np.sqrt(2 * np.pi) * np.exp(-((np.arange(side) - place[:, None]) ** 2) / 18)
    np.testing.assert_allclose(applied(Radon(angles, centre), blob), expected, atol=0.005)


@pytest.mark.parametrize("side", [96, 97])
def test_radon_and_its_classical_answer_are_scikit_images(side):
    image, angles = ct_slice(side), np.arange(0, 180, 1.5)
    expected = radon(image, angles).T
    assert rms(applied(Radon(angles), image) - expected) < 0.008 * rms(expected)  # its interpolation blurs
    ours, theirs = (
        Radon(angles).classical(expected, np.isfinite(expected)),
        iradon(expected.T, angles, filter_name="hann"),
    )
    assert rms(ours - theirs) < 0.02 * rms(theirs)


def test_radon_is_deepinvs_which_also_plugs_in():
    """Its file runs alone, as the package imports torchvision. It turns about the middle, so the side is odd."""
    if (package := importlib.util.find_spec("deepinv")) is None:
        pytest.skip("pip install --no-deps deepinv")
    theirs = runpy.run_path(Path(package.origin).parent / "physics" / "functional" / "radon.py")["Radon"]
    operator, image = Linear(theirs(97, torch.tensor(ANGLES).float(), circle=True), (1, 1, 97, 97)), ct_slice(97)
    expected = applied(operator, image)[0, 0].T
    assert rms(applied(Radon(ANGLES), image) - expected) < 0.006 * rms(expected)


def test_the_expected_detail_and_its_error_are_the_gaussian_posteriors():
    """Against dense linear algebra, for a 16 x 16 image with a hole and noise of 1."""
    missing, rng = np.zeros((16, 16), bool), np.random.default_rng(0)
    missing[4:9, 5:11] = True
    data, known = rng.normal(0, 2, (16, 16)).astype(np.float32), torch.tensor(~missing).float()
    system = System(Inpaint(missing).on((16, 16), CPU), (16, 16), torch.tensor(data), known, np.ones((33, 33)))
    texture, scale = Texture(system, 0.2, 3), torch.full((16, 16), 3.0)

    frequencies, (rows, columns) = np.fft.fftfreq(16), np.indices((16, 16)).reshape(2, -1)
    lags = np.fft.ifft2((frequencies[:, None] ** 2 + frequencies**2 + 0.04) ** -1.5).real
    prior, seen = 9 * lags[rows[:, None] - rows, columns[:, None] - columns] / lags[0, 0], ~missing.ravel()
    gain = prior[:, seen] @ np.linalg.inv(prior[seen][:, seen] + np.eye(seen.sum()))
    np.testing.assert_allclose(texture.explaining(system.target, scale).ravel(), gain @ data.ravel()[seen], atol=0.02)
    errors = np.array([texture.error(scale, rng).ravel().numpy() for _ in range(200)])
    np.testing.assert_allclose(errors.std(0), np.diag(prior - gain @ prior[seen]) ** 0.5, rtol=0.2)


@pytest.mark.parametrize(
    ("spoil", "operator", "doubt"),
    [
        (np.copy, Radon(ANGLES), None),
        (lambda views: np.roll(views, 3, 1), Radon(ANGLES, 51), None),
        (lambda views: np.roll(views, 3, 1), Radon(ANGLES), "axis seems to fall on bin 51"),
        (np.copy, Radon(2 * ANGLES), "do not move as their angles say"),
        (lambda views: np.exp(-views / 20) / 2, Radon(ANGLES), "not yet −log"),
        (lambda views: views[:, 28:68], Radon(ANGLES), "wider than the detector"),
    ],
)
def test_a_sinogram_that_breaks_its_geometry_is_doubted(spoil, operator, doubt):
    image = np.roll(np.pad(ct_slice(72), 12), (7, -5), (0, 1))
    views = spoil(radon(image, ANGLES).T + np.random.default_rng(0).normal(0, 0.05, (30, 96)))
    assert [doubt in each for each in operator.diagnose(as_image(views))] == [True] * bool(doubt)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Radon(np.radians(ANGLES)), "degrees, not radians"),
        (lambda: Radon([0, np.nan, 40]), "finite"),
        (lambda: Radon([10, 190]), "two different directions"),
        (lambda: Downsample(1.5), "factor"),
        (lambda: Inpaint(np.ones((20, 20))), "every pixel"),
        (lambda: Linear(torch.sigmoid, (20, 20)), "must be linear"),
        (lambda: Linear(lambda image: image + torch.rand(20), (20, 20)), "add no noise"),
        (lambda: Linear(lambda image: image.detach(), (20, 20)), "gradients"),
        (lambda: Linear(lambda image: image @ torch.ones(5, 5), (20, 20)), "fails on a tensor of shape"),
        (lambda: Linear(torch.neg, (20, 20), "cuda:99"), "on cuda:99"),
        (lambda: Linear(torch.neg, (3, 20, 20)), "rows, columns"),
    ],
)
def test_a_bad_operator_is_refused_with_its_cause(make, cause):
    with pytest.raises(ColdpostError, match=cause):
        make()
