def _tell_pytorch() -> None:
    """PyTorch reads CUDA_HOME once, as it is imported, and takes a build that has failed for done."""
    import os
    import sys

    builder = sys.modules.get("torch.utils.cpp_extension")
    if builder:
        vars(builder)["CUDA_HOME"] = os.environ.get("CUDA_HOME")
        known = builder.JIT_EXTENSION_VERSIONER.entries
        known.update({name: entry._replace(hash=None) for name, entry in known.items()})


_tell_pytorch()
del _tell_pytorch
