"""Prints what this Python's PyTorch would do in a CUDA build, as one line of JSON.

The arguments are compute capabilities. The answer lists those that PyTorch accepts in an arch list.
It must run on Python 3.6.
"""

import importlib.util
import inspect
import json
import os
import re
import sys
from typing import Any

LIST = "TORCH_CUDA_ARCH_LIST"


def describe(capabilities: "list[str]") -> "dict[str, Any]":
    import torch
    from torch.utils import cpp_extension

    def flags_for(arch_list: str) -> "list[str] | None":
        os.environ[LIST] = arch_list
        try:
            return list(cpp_extension._get_cuda_arch_flags())
        except (ValueError, IndexError):
            return None

    users_list = os.environ.get(LIST)
    # Unlike torch.cuda.get_arch_list, this answers with no GPU.
    built_for = getattr(torch._C, "_cuda_getArchFlags", lambda: None)()
    return {
        "version": str(torch.__version__),
        "cuda": torch.version.cuda,
        "images": (built_for or "").split(),
        "caps_detected_gpu": "max_supported_sm" in inspect.getsource(cpp_extension._get_cuda_arch_flags),
        "checks_cuda_major": "mismatches the version" in inspect.getsource(cpp_extension),
        "flags": flags_for(users_list) if users_list else None,
        "entries": [[entry, bool(flags_for(entry))] for entry in re.findall(r"[^\s,;'\"]+", users_list or "")],
        "accepted": [capability for capability in capabilities if flags_for(capability)],
    }


answer = describe(sys.argv[1:]) if importlib.util.find_spec("torch") else None
print("\n" + json.dumps(answer))
