"""A fake PyTorch 1.7, which has no wheel for a Python of today."""

import types

from . import cuda, version  # noqa: F401

__version__ = version.__version__
_C = types.SimpleNamespace(_cuda_getArchFlags=lambda: version.images)
