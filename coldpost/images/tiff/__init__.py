"""TIFF files, with the descriptions of ImageJ, OME and tifffile."""
