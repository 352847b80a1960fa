"""coldpost's dashboard and command line."""

import lazy_loader

# Imported on first use, so that `coldpost --help` waits for neither Panel nor torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
