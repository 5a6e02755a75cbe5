"""Builds and loads an extension, as a training script does at start-up."""

import ctypes
import pathlib

from torch.utils import cpp_extension

source = pathlib.Path(__file__).parent.parent / "sources" / "scale.cu"
library = cpp_extension.load("scale", [str(source)], is_python_module=False)
status = ctypes.CDLL(library).scale_status
status.restype = ctypes.c_char_p
print(status().decode())
