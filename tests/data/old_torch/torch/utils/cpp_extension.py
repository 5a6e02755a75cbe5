"""Like PyTorch 1.7, this takes the GPU as it is detected, and doesn't look at nvcc's version."""

import os
import subprocess

KNOWN = ["3.5", "3.7", "5.0", "5.2", "5.3", "6.0", "6.1", "6.2", "7.0", "7.2", "7.5", "8.0", "8.6"]


def verify_ninja_availability() -> None:
    subprocess.check_output(["ninja", "--version"])


def _detected() -> str:
    digits = os.environ["MOCK_GPUS"].split()[0]
    return f"{digits[:-1]}.{digits[-1]}"


def _get_cuda_arch_flags() -> "list[str]":
    flags = []
    for entry in (os.environ.get("TORCH_CUDA_ARCH_LIST") or _detected()).replace(" ", ";").split(";"):
        capability, wants_ptx, _ = entry.partition("+PTX")
        if capability not in KNOWN:
            raise ValueError(f"Unknown CUDA arch ({entry}) or GPU not supported")
        number = capability.replace(".", "")
        flags.append(f"-gencode=arch=compute_{number},code=sm_{number}")
        if wants_ptx:
            flags.append(f"-gencode=arch=compute_{number},code=compute_{number}")
    return flags
