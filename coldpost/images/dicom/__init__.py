"""DICOM files: reading them, and writing derived instances."""

import lazy_loader

# The names of __init__.pyi are imported on first use, so that no other format waits for pydicom.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
