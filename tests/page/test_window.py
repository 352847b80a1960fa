"""The window of the grey pictures, as it is typed."""

import pydicom
import pytest

from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.measure import MeasureView
from tests.page.user import dicom_bytes
from tests.support import dicom_path


def texts(user, kind=DenoiseView):
    return {each.label: each.text for each in user.controls(kind) if each.label in ("Level", "Width", "CT")}


@pytest.mark.parametrize(("photometric", "darkest"), [("MONOCHROME2", "#000000"), ("MONOCHROME1", "#ffffff")])
def test_a_typed_window_is_linear_and_holds_in_every_view(user, photometric, darkest):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    dataset.PhotometricInterpretation = photometric
    user.upload(dicom_bytes(dataset), "ct.dcm")
    user.press(DenoiseView, "Width", "400")
    user.press(DenoiseView, "Level", "40")
    colours = user.view(DenoiseView)._input.colours
    assert (colours.low, colours.high, colours.palette[0], len(set(colours.palette))) == (-160, 240, darkest, 256)
    assert texts(user) == texts(user, MeasureView) == {"Level": "40", "Width": "400", "CT": "Soft tissue"}
    user.press(DenoiseView, "CT", "Lung")
    assert texts(user) == {"Level": "-600", "Width": "1500", "CT": "Lung"}
    user.press(DenoiseView, "Level", "90000.1")
    user.press(DenoiseView, "Width", "0.3")
    assert texts(user) == {"Level": "90000.1", "Width": "0.3", "CT": "Custom"}


@pytest.mark.parametrize(
    ("label", "text"), [("Width", "0"), ("Width", "-5"), ("Width", "1e-20"), ("Level", "1,5"), ("Level", "nan")]
)
def test_a_window_that_cannot_be_is_refused_by_name(user, label, text):
    before = texts(user)
    user.press(DenoiseView, label, text)
    assert label in user.message
    assert texts(user) == before
