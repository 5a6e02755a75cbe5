"""Like many projects, this builds for the CPU alone where it sees no GPU."""

import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

if torch.cuda.is_available():
    extension = CUDAExtension("gated", ["module.cpp", "scale.cu"])
else:
    extension = CppExtension("gated", ["module.cpp"])
setup(name="gated", version="0", py_modules=[], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
