"""Shows a build the GPUs that the user has named, on a machine whose driver has none.

PyTorch itself and other installed packages still get the truth, since they would go on to use the device.
"""

import functools
import importlib.util
import os
import re
import sys
from typing import Any, Callable

from nvcc_shim_common import SHOWN_GPUS, AfterImport, read, tell_the_run

CAPABILITIES = [divmod(int(number), 10) for number in os.environ[SHOWN_GPUS].split(",")]
EXTENSION_BUILDER = "torch.utils.cpp_extension"
FORCE_CUDA = "FORCE_CUDA"


@functools.lru_cache(maxsize=None)
def report_that_they_were_seen() -> None:
    tell_the_run("SawNamedGpus")


class Properties:
    """Only the capability is known of a named GPU. Any other question goes to PyTorch, and fails there."""

    def __init__(self, ask_pytorch: Callable[..., Any], device: Any) -> None:
        index = str(device).split(":")[-1]
        self.major, self.minor = CAPABILITIES[int(index) if index.isdigit() else 0]
        self.name = f"GPU of compute capability {self.major}.{self.minor}"
        self._real = functools.partial(ask_pytorch, device)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)


def answer_for_the_named_gpus(cuda: Any) -> None:
    has_a_real_gpu = cuda.is_available
    properties = functools.partial(Properties, cuda.get_device_properties)

    def replace(name: str, answer: Callable[..., Any]) -> None:
        truth = getattr(cuda, name)

        @functools.wraps(truth)
        def by_who_asks(*arguments: Any, **options: Any) -> Any:
            caller = sys._getframe(1)
            module = caller.f_globals.get("__name__", "")
            is_installed = module.split(".")[0] == "torch" or re.search(
                r"(site|dist)-packages", caller.f_code.co_filename
            )
            if (is_installed and module != EXTENSION_BUILDER) or has_a_real_gpu():
                return truth(*arguments, **options)
            if not is_installed:
                report_that_they_were_seen()
            return answer(*arguments, **options)

        setattr(cuda, name, by_who_asks)

    replace("is_available", lambda: True)
    replace("device_count", lambda: len(CAPABILITIES))
    replace("current_device", lambda: 0)
    replace("get_device_properties", lambda device=None: properties(device))
    replace("get_device_name", lambda device=None: properties(device).name)
    replace("get_device_capability", lambda device=None: (properties(device).major, properties(device).minor))
    if hasattr(cuda, "get_arch_list"):
        replace("get_arch_list", lambda: (sys.modules["torch"]._C._cuda_getArchFlags() or "").split())


def replace_what_was_built_without_cuda(module: Any) -> None:
    """setuptools skips an extension that is newer than its sources, even if it was built without the `.cu` ones."""
    builder = getattr(module, "BuildExtension", None)
    if not builder:
        return
    build = builder.build_extensions

    def lacks_its_gpu_code(self: Any, extension: Any) -> bool:
        import mmap

        built = self.get_ext_fullpath(extension.name)
        has_cuda = any(str(source).endswith(".cu") for source in extension.sources)
        if not (has_cuda and os.path.isfile(built) and os.path.getsize(built)):
            return False
        with open(built, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(b".nv_fatb") < 0

    def build_extensions(self: Any) -> None:
        self.force = self.force or any(lacks_its_gpu_code(self, extension) for extension in self.extensions)
        build(self)

    builder.build_extensions = build_extensions


def force_cuda() -> None:
    class WatchedVariables(os._Environ):  # type: ignore[type-arg]
        def __getitem__(self, name: str) -> Any:
            # A copy for a child reads every variable.
            if name == FORCE_CUDA and sys._getframe(1).f_code.co_name not in ("copy", "__iter__", "start_with_hook"):
                report_that_they_were_seen()
            return super().__getitem__(name)

    os.environ[FORCE_CUDA] = "1"
    os.environ.__class__ = WatchedVariables


def show() -> None:
    torch = importlib.util.find_spec("torch")
    version = read(os.path.dirname(torch.origin), "version.py") if torch and torch.origin else ""
    if not re.search(r"(?m)^cuda\b.*= *['\"]\d", version):
        return
    if FORCE_CUDA not in os.environ:
        force_cuda()
    AfterImport("torch.cuda", answer_for_the_named_gpus)
    AfterImport(EXTENSION_BUILDER, replace_what_was_built_without_cuda)
