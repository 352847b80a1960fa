"""Small files that claim to be huge. Run as a module, it uploads each under a cap on memory and prints the outcomes."""

import gzip
import io
import json
import struct
import time
import zipfile
from functools import partial
from pathlib import Path

import h5py
import nibabel
import numpy as np
import tifffile

from coldpost.errors import ColdpostError
from coldpost.images.scans.angles import decode_angles
from coldpost.images.scans.companions import decode_sinogram
from coldpost.images.scans.projections import read_row
from coldpost.images.series.grouping import series_among
from coldpost.images.series.series import SeriesFile

PIXELS = np.random.default_rng(0).integers(0, 1000, (3, 32, 32), np.uint16)
MEMORY = 2**29  # beyond what the imports take


def as_series(name, data):
    for series in series_among([SeriesFile(name, data=data)])[0]:
        series.irregularities(), series[series.middle]


def as_scan(name, data):
    read_row([SeriesFile(name, data=data)], None)


def as_sinogram(name, data):
    decode_sinogram(data, name)


def as_angles(name, data):
    decode_angles(data, name)


def hdf5(shape=(30, 4, 32), dtype="u2", chunks=True, **others):
    with h5py.File(file := io.BytesIO(), "w") as root:
        root.create_dataset("exchange/data", shape, dtype, chunks=chunks)
        for key, part in others.items():
            if isinstance(part, tuple):
                root.create_dataset(f"exchange/{key}", part, "f8", chunks=True)
            else:
                root[f"exchange/{key}"] = part
    return file.getvalue()


def nexus(definition=None, keys=(30,)):
    with h5py.File(file := io.BytesIO(), "w") as root:
        root.create_dataset("entry/definition", **definition or {"data": "NXtomo"})
        root.create_dataset("entry/instrument/detector/data", (30, 4, 32), "u2")
        root.create_dataset("entry/instrument/detector/image_key", keys, "i8", chunks=True)
    return file.getvalue()


def nifti(shape, pack=bytes, **fields):
    header = nibabel.Nifti2Header()
    header.set_data_dtype("u1")
    header["dim"][: len(shape) + 1] = len(shape), *shape
    for key, value in fields.items():
        header[key] = value
    return pack(header.binaryblock + bytes(4) + PIXELS.tobytes())


def tiff(description, frames=PIXELS, **options):
    options = {"photometric": "minisblack", "metadata": None, "description": description} | options
    tifffile.imwrite(file := io.BytesIO(), frames, **options)
    return file.getvalue()


def ome(planes="<TiffData/>", images=1, prologue="", frames=PIXELS, **sizes):
    stated = " ".join(f'{key}="{value}"' for key, value in ({"SizeZ": 3, "SizeT": 1, "SizeC": 1} | sizes).items())
    image = f'<Image><Pixels DimensionOrder="XYZTC" {stated}>{planes}</Pixels></Image>'
    return tiff(f'<?xml version="1.0"?>{prologue}<OME>{images * image}</OME>', frames)


def with_tags(data, **values):
    with tifffile.TiffFile(file := io.BytesIO(data), mode="r+") as opened:
        for page in opened.pages:
            for tag, value in values.items():
                page.tags[tag].overwrite(value, dtype="I")
    return file.getvalue()


def many_pages(count):
    """Whose directories all lead to the same pixels."""
    data = tiff(None, PIXELS[0])
    directory = data[8 : 10 + 12 * data[8]]
    starts = [*range(len(data), len(data) + count * (len(directory) + 4), len(directory) + 4), 0]
    pages = b"".join(directory + struct.pack("<I", following) for following in starts[1:])
    return data[:4] + struct.pack("<I", starts[0]) + data[8:] + pages


def zipped(name, start, megabytes, claimed=None):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(name, "w") as member:
            member.writelines([start, *[bytes(2**20)] * megabytes])
        archive.filelist[0].file_size = claimed or archive.filelist[0].file_size
    return file.getvalue()


def many_entries(count):
    data = zipped("a.png", b"", 0)
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    size = struct.pack("<I", count * (end - start))
    return data[:start] + count * data[start:end] + data[end : end + 12] + size + data[end + 16 :]


def npy(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue() + PIXELS.tobytes()


LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
# By name: how it is read, how it is made, and a part of the refusal, or None if it is read all the same.
CASES = {
    "huge frames.h5": (as_scan, partial(hdf5, (30, 10**6, 10**6)), "64 megapixels"),
    "many frames.h5": (as_scan, partial(hdf5, (10**12, 4, 32)), "100,000 frames"),
    "long rows.h5": (as_scan, partial(hdf5, (10**5, 1, 10**4), "u1"), "64 million values"),
    "huge volume.h5": (as_scan, partial(hdf5, (8000, 8000, 8000)), "limit of 2 GB"),
    "huge chunk.h5": (as_scan, partial(hdf5, (1000, 1000, 1000), chunks=(1000, 1000, 1000)), "limit of 512 MB"),
    "tiny chunks.h5": (as_scan, partial(hdf5, (7000, 1, 7000), chunks=(1, 1, 1)), "too many chunks"),
    "huge items.h5": (as_scan, partial(hdf5, dtype="S10000000", chunks=None), "frames of numbers"),
    "many flats.h5": (as_scan, partial(hdf5, data_white=(10**12, 4, 32)), "100,000 frames"),
    "many angles.h5": (as_scan, partial(hdf5, theta=(10**12,)), "far too large"),
    "loop.h5": (as_scan, partial(hdf5, theta=h5py.SoftLink("/exchange/theta")), "damaged"),
    "many keys.nx": (as_scan, partial(nexus, keys=(10**12,)), "far too large"),
    "huge text.nx": (as_scan, partial(nexus, {"shape": (10**12,), "dtype": "S6", "chunks": True}), "far too large"),
    "huge frames.nii": (as_series, partial(nifti, (10**9, 10**9)), "64 megapixels"),
    "negative.nii": (as_series, partial(nifti, (32, 32, -3, -(10**9))), "damaged"),
    "no slices.nii": (as_series, partial(nifti, (32, 32, 0, 10**12)), "damaged"),
    "huge volume.nii.gz": (as_series, partial(nifti, (32, 32, 10**15), gzip.compress), "limit of 2 GB"),
    "many slices.nii.gz": (as_series, partial(nifti, (32, 32, 10**6), gzip.compress), "1 to 10,000"),
    "far start.nii.gz": (as_series, partial(nifti, (32, 32), gzip.compress, vox_offset=2**60), "limit of 2 GB"),
    "short.nii.gz": (as_series, partial(nifti, (8000, 8000, 30), gzip.compress), "truncated"),
    "many views.nii": (as_scan, partial(nifti, (32, 32, 10**6)), "100,000 frames"),
    "huge axes.ome.tif": (as_series, partial(ome, SizeZ=10**9, SizeT=10**9), None),
    "huge count.ome.tif": (as_series, partial(ome, '<TiffData PlaneCount="1000000000000"/>'), None),
    "negative.ome.tif": (as_series, partial(ome, SizeZ=-3, SizeT=-1), None),
    "many planes.ome.tif": (
        as_series,
        partial(ome, 10**5 * "<TiffData/>", frames=PIXELS[[0] * 3000], SizeZ=3000),
        None,
    ),
    "many images.ome.tif": (as_series, partial(ome, images=30_000, frames=PIXELS[[0] * 3000], SizeZ=3000), None),
    "entities.ome.tif": (as_series, partial(ome, "&e10;", prologue=f'<!DOCTYPE OME [<!ENTITY e0 "a">{LAUGHS}]>'), None),
    "huge axes.tif": (as_series, partial(tiff, "ImageJ=1\nimages=1000000000000\nslices=1000000000000"), None),
    "words for axes.tif": (as_series, partial(tiff, "ImageJ=1\nslices=many\nframes=100000000000"), None),
    "huge shape.tif": (as_series, partial(tiff, '{"shape": ["a", 1000000000000, 32, 32]}'), None),
    "huge frames.tif": (as_scan, lambda: with_tags(tiff(None), ImageWidth=10**9), "64 megapixels"),
    "huge tiles.tif": (
        as_scan,
        lambda: with_tags(tiff(None, tile=(32, 32), compression="zlib"), TileWidth=2**17, TileLength=2**17),
        "has tiles",
    ),
    "huge volume.tif": (
        as_scan,
        partial(tiff, None, np.broadcast_to(np.uint16(0), (300, 2048, 2048)), compression="zstd"),
        "2 GB",
    ),
    "many pages.tif": (as_scan, partial(many_pages, 300_000), "100,000"),
    "many slices.tif": (as_series, partial(many_pages, 90_000), "10,000"),
    "huge.npy": (as_scan, partial(npy, (10**12, 32, 32)), "truncated"),
    "huge.zip": (as_series, partial(zipped, "a.png", b"", 0, 2**31), "limit of 512 MB"),
    "larger than it says.zip": (as_series, partial(zipped, "a.png", b"", 600, 10_000), "damaged"),
    "many entries.zip": (as_series, partial(many_entries, 10**6), "50,000 files"),
    "huge.npz": (as_sinogram, partial(zipped, "sinogram.npy", npy((10**6, 10**6)), 0), "damaged"),
    "huge angles.npy": (as_angles, partial(npy, (10**12,)), "neither text"),
    "wide.csv": (as_angles, lambda: b"1,2\n" * 90_000 + b"1," * 10**6, "one view a line"),
    "spaces.csv": (as_angles, lambda: b"1,2" + b" " * 10**6 + b"x", "not an angle"),
    "digits.csv": (as_angles, lambda: (b"1" * 10**5 + b"xyz\n") * 30, "not an angle"),
}


def outcome_of(name):
    """The message or None, and the processor's seconds."""
    read, make, _ = CASES[name]
    data, start = make(), time.process_time()
    try:
        read(name, data)
    except ColdpostError as error:
        return str(error), time.process_time() - start
    return None, time.process_time() - start


if __name__ == "__main__":
    import resource  # which Windows lacks

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    for name in CASES:
        print(json.dumps([name, *outcome_of(name)]), flush=True)
