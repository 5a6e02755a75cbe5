"""Prints where this Python finds PyTorch and NVIDIA's wheels, as one line of JSON. It imports neither.

It must run on Python 3.6, which old clusters and Jetsons have.
"""

import importlib.util
import json
import os
import platform
import re
import site
import sys
from urllib.parse import quote


def pack(path: str) -> str:
    return quote(os.fsencode(os.path.abspath(path)))


def folders_of(package: str) -> "list[str]":
    spec = importlib.util.find_spec(package)
    return [pack(folder) for folder in (spec and spec.submodule_search_locations) or []]


def name_of_the_c_library() -> str:
    try:
        return os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (AttributeError, OSError, ValueError):
        return ""


# The user's own folder is on the path only once it exists. An old virtualenv's `site` can't name that folder.
searched = [*sys.path, getattr(site, "getusersitepackages", lambda: sys.prefix)()]
glibc = re.match(r"glibc 2\.(\d+)", name_of_the_c_library())
answer = {
    "platform": {
        "minor": sys.version_info[1],
        "glibc": int(glibc.group(1)) if glibc else None,
        "is_arm": platform.machine().lower() in ("aarch64", "arm64"),
    },
    "torch": next(iter(folders_of("torch")), None),
    "nvidia": folders_of("nvidia"),
    "has_pip": bool(folders_of("pip")),
    "prefix": pack(sys.prefix),
    "searched": [pack(folder) for folder in searched],
}
print("\n" + json.dumps(answer))
