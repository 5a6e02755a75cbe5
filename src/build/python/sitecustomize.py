"""Lends an environment's PyTorch to the isolated builds of pip, uv and `python -m build`.

nvcc-shim puts this file's folder on PYTHONPATH for one command, so each Python of that command runs it as it starts.
The environment's folders never join `sys.path`, where a build would find every plugin in them.
It must run on Python 3.6.
"""

import functools
import glob
import importlib.machinery
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from typing import Any
from urllib.parse import unquote_to_bytes

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGES_OF_PYTORCH = ("torch", "torchgen", "functorch")
# pip's ninja and cmake are scripts that import a package of the environment.
TOOLS = ("ninja", "cmake")
find_in = importlib.machinery.PathFinder.find_spec


def unpack(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))


def read(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


LOAN = json.loads(read(HERE, "loan.json"))
TORCH = unpack(LOAN["torch"])
FOLDERS = [unpack(folder) for folder in LOAN["folders"]]
LENT_PACKAGES: "set[str]" = set()


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def records_in(folders: "list[str]", name: str = "*") -> "list[str]":
    return [it for folder in folders for it in glob.glob(os.path.join(glob.escape(folder), name + "-*.dist-info"))]


@functools.lru_cache(maxsize=None)
def may_lend() -> bool:
    built = [name for name in os.listdir(TORCH) if name.startswith("_C.") and name.endswith((".so", ".pyd"))]
    suits_this_python = not built or any("_C" + ending in built for ending in importlib.machinery.EXTENSION_SUFFIXES)
    return suits_this_python and (LOAN["replaces_fetched"] or not records_in(sys.path, "torch"))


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
    return LOAN["variable"] in os.environ or "torch" in read("setup.py")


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
        os.environ[LOAN["variable"]] = "1"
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


def follow_into_children() -> None:
    """A tool isolates a build by giving it another PYTHONPATH, which must still lead here."""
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

    def start_with_loan(self: Any, args: Any, *more: Any, **options: Any) -> None:
        variables = dict(os.environ if options.get("env") is None else options["env"])
        folders = [folder for folder in variables.get("PYTHONPATH", "").split(os.pathsep) if folder]
        if HERE not in folders and not more:
            options["env"] = {**variables, "PYTHONPATH": os.pathsep.join([HERE, *folders])}
        may_get_placeholder = LOAN["placeholder"] and build_environments and args and isinstance(args, list)
        if may_get_placeholder and installs_pytorch_for_a_build(list(map(str, args))):
            # Some releases of pip search the index for a name that comes before its wheel.
            first = args.index("--") + 1 if "--" in args else len(args)
            args = [*args[:first], os.path.join(HERE, LOAN["placeholder"]), *args[first:]]
        start(self, args, *more, **options)

    tempfile.mkdtemp = note_folder
    subprocess.Popen.__init__ = start_with_loan  # type: ignore[method-assign]


def run_the_hidden_sitecustomize() -> None:
    """pip isolates a build with a file of this name, and a system may have one too."""
    folders = [os.path.abspath(folder) for folder in sys.path]
    spec = find_in("sitecustomize", folders[folders.index(HERE) + 1 :])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


run_the_hidden_sitecustomize()
sys.meta_path.insert(0, PytorchFinder)
sys.meta_path.append(LastResortFinder)
follow_into_children()
