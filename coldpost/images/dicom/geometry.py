"""Keeping a derived instance's tags true when it is a region or a shrunk copy."""

import numpy as np
from pydicom import Dataset
from pydicom.datadict import keyword_for_tag

from coldpost.images.dicom.overlays import drop_overlays
from coldpost.images.dicom.tags import drop, first, nested, numbers, put, set_decimals
from coldpost.images.image import Array, Image

_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")
_OUTLINES = ("Shutter", "CollimatorShape", "Edge", "Circular", "Polygonal", "Regions")


def move_geometry(dataset: Dataset, source: Image) -> None:
    """Update spacing, position and field of view. The dataset must still have the file's Rows and Columns."""
    assert source.extent is not None
    corner, covered = np.array(source.extent[:2]), np.array(source.extent[2:])
    scale = covered / source.pixels.shape
    shift, steps = np.zeros(3), corner + (scale - 1) / 2  # of the first pixel's centre
    spacing, orientation = first(dataset, "PixelSpacing", 2), first(dataset, "ImageOrientationPatient", 6)
    if spacing is not None and orientation is not None:
        shift = (steps * spacing) @ orientation.reshape(2, 3)[::-1]
    _move_rt_image(dataset, steps)
    if not np.allclose(covered, (dataset.Rows, dataset.Columns)):
        _crop_field_of_view(dataset, corner, covered)
    drop_overlays(dataset)  # they, and outlines, are given in the old pixels
    for item in nested(dataset):
        for keyword in _SPACINGS:
            if len(values := numbers(item, keyword) or []) == 2:
                set_decimals(item, keyword, values * scale)
        if len(values := numbers(item, "ImagePositionPatient") or []) == 3:
            set_decimals(item, "ImagePositionPatient", values + shift)
        for tag in list(item.keys()):
            if any(word in keyword_for_tag(tag) for word in _OUTLINES):
                del item[tag]


def _move_rt_image(dataset: Dataset, steps: Array) -> None:
    """Its position is the x and y of its first pixel on the receptor, where y runs up."""
    if (position := first(dataset, "RTImagePosition", 2)) is None:
        return
    spacing, orientation = first(dataset, "ImagePlanePixelSpacing", 2), first(dataset, "RTImageOrientation", 6)
    if spacing is None:
        put(dataset, RTImagePosition=None)  # unknown, as the standard allows
        return
    directions = np.reshape((1, 0, 0, 0, -1, 0) if orientation is None else orientation, (2, 3))[::-1, :2]
    set_decimals(dataset, "RTImagePosition", position + (steps * spacing) @ directions)


def _crop_field_of_view(dataset: Dataset, corner: Array, covered: Array) -> None:
    """Its dimensions are in mm, and its origin in detector elements, before the image was turned and flipped."""
    spacing, pitch = first(dataset, "ImagerPixelSpacing", 2), first(dataset, "DetectorElementSpacing", 2)
    binning = first(dataset, "DetectorBinning", 2)
    for item in nested(dataset):
        if spacing is None:
            drop(item, "FieldOfViewShape", "FieldOfViewDimensions", "FieldOfViewDimensionsInFloat")
        elif "FieldOfViewDimensions" in item:
            item.add_new("FieldOfViewDimensions", "IS", [round(length) for length in covered * spacing])
        elif "FieldOfViewDimensionsInFloat" in item:
            item.FieldOfViewDimensionsInFloat = (covered * spacing).tolist()
        if "FieldOfViewShape" in item:
            item.FieldOfViewShape = "RECTANGLE"
        if len(origin := numbers(item, "FieldOfViewOrigin") or []) != 2:
            continue
        before, after = corner, np.subtract((dataset.Rows, dataset.Columns), corner + covered)
        margins = [before[0], after[1], after[0], before[1]]  # clockwise from the top
        if item.get("FieldOfViewHorizontalFlip") == "YES":
            margins[1], margins[3] = margins[3], margins[1]
        turns = round((numbers(item, "FieldOfViewRotation") or [0])[0] / 90)
        top, _, _, left = np.roll(margins, -turns)
        if spacing is not None and pitch is not None and pitch.all():
            binning = np.roll(spacing, turns) / pitch
        set_decimals(item, "FieldOfViewOrigin", origin + np.multiply((top, left), 1 if binning is None else binning))
