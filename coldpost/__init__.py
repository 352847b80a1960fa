"""Denoise one X-ray with no training data of your own, and learn for each pixel how far to trust the result."""

import lazy_loader

# The names of __init__.pyi are imported on first use, so that `coldpost --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
