"""Lends an environment's PyTorch to the isolated builds of pip, uv and `python -m build`.

The environment's folders never join `sys.path`, where a build would find every plugin in them.
"""

import functools
import glob
import importlib.machinery
import json
import os
import re
import subprocess
import sys
import tempfile
from typing import Any
from urllib.parse import unquote_to_bytes

from nvcc_shim_common import IN_A_BUILD, LOAN, PYTORCH_IS_LENT, find_in, read

PACKAGES_OF_PYTORCH = ("torch", "torchgen", "functorch")
# pip's ninja and cmake are scripts that import a package of the environment.
TOOLS = ("ninja", "cmake")


def unpack(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))


FILES = os.environ[LOAN]
TERMS = json.loads(read(FILES, "loan.json"))
TORCH = unpack(TERMS["torch"])
FOLDERS = [unpack(folder) for folder in TERMS["folders"]]
LENT_PACKAGES: "set[str]" = set()


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def records_in(folders: "list[str]", name: str = "*") -> "list[str]":
    return [it for folder in folders for it in glob.glob(os.path.join(glob.escape(folder), name + "-*.dist-info"))]


@functools.lru_cache(maxsize=None)
def may_lend() -> bool:
    # uv and `python -m build` give a build a Python of its own, which doesn't show where the result will go.
    is_made_for_a_build = re.search(r"builds-v\d|build-env-", sys.prefix)
    if TERMS["only_for"] and unpack(TERMS["only_for"]) != os.path.abspath(sys.prefix) and not is_made_for_a_build:
        return False
    built = [name for name in os.listdir(TORCH) if name.startswith("_C.") and name.endswith((".so", ".pyd"))]
    suits_this_python = not built or any("_C" + ending in built for ending in importlib.machinery.EXTENSION_SUFFIXES)
    return suits_this_python and (TERMS["replaces_fetched"] or not records_in(sys.path, "torch"))


@functools.lru_cache(maxsize=None)
def comes_with_pytorch() -> "set[str]":
    """The names of the distributions that an install of PyTorch brings, and of their modules."""
    records = {normalized(os.path.basename(it).split("-")[0]): it for it in reversed(records_in(FOLDERS))}
    names, waiting = {"torch", *TOOLS}, ["torch"]
    while waiting:
        record = records.pop(waiting.pop(), None)
        if record:
            needed = re.findall(r"(?m)^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)", read(record, "METADATA"))
            waiting.extend(map(normalized, needed))
            names.update(map(normalized, needed + re.findall(r"(?m)^\w+", read(record, "RECORD"))))
    return names


def is_lent(name: str) -> bool:
    """A build that requires PyTorch gets only what comes with it, as it would without us.

    A build that counts on an installed PyTorch often counts on NumPy too, so it may import any package.
    """
    if not may_lend():
        return False
    if records_in(sys.path, "torch"):
        return normalized(name) in comes_with_pytorch()
    return PYTORCH_IS_LENT in os.environ or "torch" in read("setup.py")


def is_imported_by_lent_code() -> bool:
    """A PyTorch from conda or from a checkout has no record of what it needs."""
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib")):
        frame = frame.f_back
    package = frame.f_globals.get("__name__", "").split(".")[0]
    return package in LENT_PACKAGES


class PytorchFinder:
    """This comes first, so that the installed PyTorch wins over one that the build has fetched."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name not in PACKAGES_OF_PYTORCH or not may_lend():
            return None
        # The build's children count on the environment too.
        os.environ[PYTORCH_IS_LENT] = "1"
        LENT_PACKAGES.add(name)
        return find_in(name, [os.path.dirname(TORCH)])


class LastResortFinder:
    """This comes last, so that the build's own packages win."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        spec = find_in(name, FOLDERS) if path is None else None
        if not spec or not (is_imported_by_lent_code() or is_lent(name)):
            return None
        LENT_PACKAGES.add(name)
        return spec

    @staticmethod
    def find_distributions(context: Any = None) -> Any:
        """A search for plugins names no distribution, and so finds none here."""
        name = getattr(context, "name", None)
        search = getattr(importlib.machinery.PathFinder, "find_distributions", None)
        return search(type(context)(name=name, path=FOLDERS)) if name and search and is_lent(name) else []


def offer_the_placeholder() -> None:
    """pip and `python -m build` install a build's requirements through a child."""
    start, make_folder = subprocess.Popen.__init__, tempfile.mkdtemp
    build_environments = []

    def note_folder(*arguments: Any, **options: Any) -> Any:
        folder = make_folder(*arguments, **options)
        if options.get("prefix") in ("pip-build-env-", "build-env-"):
            build_environments.append(os.path.realpath(folder) + os.sep)
        return folder

    def installs_pytorch_for_a_build(words: "list[str]") -> bool:
        """Only a folder that this very process has made for a build may get the placeholder."""
        named = [value for option, value in zip(words, words[1:]) if option in ("--prefix", "--python")]
        destination = named[-1] if named else words[0]
        folder = os.path.realpath(os.path.dirname(destination))
        is_for_a_build = os.path.join(folder, os.path.basename(destination), "").startswith(tuple(build_environments))
        return is_for_a_build and "install" in words and any(re.match(r"(?i)torch|-r$", word) for word in words)

    def start_with_placeholder(self: Any, args: Any, *more: Any, **options: Any) -> None:
        may_get_placeholder = build_environments and args and isinstance(args, list)
        if may_get_placeholder and installs_pytorch_for_a_build(list(map(str, args))):
            # Some releases of pip search the index for a name that comes before its wheel.
            first = args.index("--") + 1 if "--" in args else len(args)
            args = [*args[:first], os.path.join(FILES, TERMS["placeholder"]), *args[first:]]
        start(self, args, *more, **options)

    tempfile.mkdtemp = note_folder
    subprocess.Popen.__init__ = start_with_placeholder  # type: ignore[method-assign]


def lend() -> None:
    if IN_A_BUILD in os.environ:
        sys.meta_path.insert(0, PytorchFinder)
        sys.meta_path.append(LastResortFinder)
    if TERMS["placeholder"]:
        offer_the_placeholder()
