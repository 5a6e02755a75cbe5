"""Lends an environment's PyTorch to the isolated builds of pip, uv and `python -m build`.

nvcc-shim puts this file's folder on PYTHONPATH for one command, so each Python of that command runs it as it starts.
A build stays isolated until it asks for PyTorch. It must run on Python 3.6.
"""

import importlib.machinery
import importlib.util
import json
import os
import re
import subprocess
import sys
from typing import Any
from urllib.parse import unquote_to_bytes

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGES_OF_PYTORCH = ("torch", "torchgen", "functorch")
find_in = importlib.machinery.PathFinder.find_spec


def unpack(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))


with open(os.path.join(HERE, "loan.json"), encoding="utf-8") as loan_file:
    LOAN = json.load(loan_file)
TORCH = unpack(LOAN["torch"])
FOLDERS = [unpack(folder) for folder in LOAN["folders"]]


def suits_this_python() -> bool:
    built = [name for name in os.listdir(TORCH) if name.startswith("_C.") and name.endswith((".so", ".pyd"))]
    return not built or any("_C" + ending in built for ending in importlib.machinery.EXTENSION_SUFFIXES)


def is_in_a_build_for_pytorch() -> bool:
    try:
        with open("setup.py", "rb") as script:
            return b"torch" in script.read()
    except OSError:
        return False


class PytorchFinder:
    """This comes first, so that the installed PyTorch wins over one that the build has fetched."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name not in PACKAGES_OF_PYTORCH or not suits_this_python():
            return None
        sys.path.extend([folder for folder in FOLDERS if folder not in sys.path])
        # pip's ninja and cmake can be scripts that import a package of the environment.
        os.environ[LOAN["variable"]] = "1"
        return find_in(name, [os.path.dirname(TORCH)])


class LastResortFinder:
    """A setup.py that counts on an installed PyTorch often counts on NumPy too, and imports that first."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        is_wanted = path is None and (LOAN["variable"] in os.environ or is_in_a_build_for_pytorch())
        return find_in(name, FOLDERS) if is_wanted and suits_this_python() else None


def may_fetch_pytorch_for_a_build(words: "list[str]") -> bool:
    """pip and `python -m build` give the temporary folders of their builds such names."""
    has_new_folder = any(re.search(r"build-env-\w{8}([/\\]|$)", word) for word in words if word not in sys.argv)
    return "install" in words and has_new_folder and any(re.match(r"(?i)torch|-r$", word) for word in words)


def follow_into_children() -> None:
    """A tool isolates a build by giving it another PYTHONPATH, which must still lead here."""
    start = subprocess.Popen.__init__

    def start_with_loan(self: Any, args: Any, *more: Any, **options: Any) -> None:
        variables = dict(os.environ if options.get("env") is None else options["env"])
        folders = [folder for folder in variables.get("PYTHONPATH", "").split(os.pathsep) if folder]
        if HERE not in folders and not more:
            options["env"] = {**variables, "PYTHONPATH": os.pathsep.join([HERE, *folders])}
        if LOAN["placeholder"] and isinstance(args, list) and may_fetch_pytorch_for_a_build(list(map(str, args))):
            args = [*args, os.path.join(HERE, LOAN["placeholder"])]
        start(self, args, *more, **options)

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
