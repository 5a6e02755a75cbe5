"""What the files of this folder share. `src/variables.rs` describes the variables."""

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any, Callable

EVENTS = "_NVCC_SHIM_EVENTS"
IN_A_BUILD = "_NVCC_SHIM_IN_A_BUILD"
LOAN = "_NVCC_SHIM_LOAN"
OLDER_SETUPTOOLS = "_NVCC_SHIM_OLDER_SETUPTOOLS"
PYTORCH_IS_LENT = "_NVCC_SHIM_PYTORCH_IS_LENT"
SHOWN_GPUS = "_NVCC_SHIM_SHOWN_GPUS"

HERE = os.path.dirname(os.path.abspath(__file__))
find_in = importlib.machinery.PathFinder.find_spec


def read(*path: str) -> str:
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def tell_the_run(event: object) -> None:
    """`event` is a `PythonEvent`. A report that can't be written never stops a build."""
    import json

    line = json.dumps({"Python": event}, ensure_ascii=False) + "\n"
    try:
        with open(os.environ[EVENTS], "ab", buffering=0) as file:
            file.write(line.encode(errors="replace"))
    except (KeyError, OSError):
        pass


class AfterImport:
    """Changes a module in memory, as soon as it has been imported."""

    def __init__(self, name: str, change: Callable[[Any], None]) -> None:
        self.name, self.change, self.is_searching = name, change, False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            run = spec.loader.exec_module

            def run_and_change(module: Any) -> None:
                run(module)
                self.change(module)

            spec.loader.exec_module = run_and_change  # type: ignore[method-assign]
        return spec
