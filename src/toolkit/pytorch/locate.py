"""Prints where this Python finds PyTorch and NVIDIA's wheels, as one line of JSON. It imports neither.

It must run on Python 3.6, which old clusters and Jetsons have.
"""

import importlib.util
import json
import os
import site
import sys
from urllib.parse import quote


def pack(path: str) -> str:
    return quote(os.fsencode(os.path.abspath(path)))


def folders_of(package: str) -> "list[str]":
    spec = importlib.util.find_spec(package)
    return [pack(folder) for folder in (spec and spec.submodule_search_locations) or []]


# The user's own folder is on the path only once it exists. An old virtualenv's `site` can't name that folder.
searched = [*sys.path, getattr(site, "getusersitepackages", lambda: sys.prefix)()]
answer = {
    "torch": next(iter(folders_of("torch")), None),
    "nvidia": folders_of("nvidia"),
    "has_pip": bool(folders_of("pip")),
    "searched": [pack(folder) for folder in searched],
}
print("\n" + json.dumps(answer))
