"""Prints where this Python finds PyTorch and NVIDIA's wheels, as one line of JSON. It imports neither."""

from __future__ import annotations

import importlib.util
import json
import os
import site
import sys
from urllib.parse import quote


def pack(path: str) -> str:
    return quote(os.fsencode(os.path.abspath(path)))


def folders_of(package: str) -> list[str]:
    spec = importlib.util.find_spec(package)
    return [pack(folder) for folder in (spec and spec.submodule_search_locations) or []]


# The user's own folder is on the path only once it exists.
searched = [*sys.path, site.getusersitepackages()]
answer = {
    "torch": next(iter(folders_of("torch")), None),
    "nvidia": folders_of("nvidia"),
    "searched": [pack(folder) for folder in searched],
}
print("\n" + json.dumps(answer))
