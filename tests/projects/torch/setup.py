from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="scale",
    version="0",
    py_modules=[],
    ext_modules=[CUDAExtension("scale", ["scale.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
