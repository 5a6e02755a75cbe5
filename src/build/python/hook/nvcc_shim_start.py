"""Finds out whether this Python is a package's build. Only a build is changed: any other program gets the truth."""

import importlib.util
import os
import re
import sys
from typing import Any

from nvcc_shim_common import HERE, IN_A_BUILD, LOAN, OLDER_SETUPTOOLS, SHOWN_GPUS, find_in, read, tell_the_run

FRONTEND = r"pip[\d.]*(\.exe)?|__pip-runner__\.py|build|pyproject-build"
COMMAND_OF_A_BUILD = r"(build|bdist|install)(_\w+)?|develop|editable_wheel|egg_info|dist_info|sdist|clean"
# pip and `python -m build` call a backend through a script that takes the step and a folder.
STEP_OF_A_BACKEND = r"(get_requires_for_|prepare_metadata_for_)?build_(wheel|editable|sdist)"
# uv calls a backend from code on the command line, and an old pip runs `setup.py` from there.
CODE_OF_A_BUILD = r"(?s)\bbackend\b.*build_(wheel|editable|sdist)|import .*setuptools.*__file__.*setup\.py"


def what_runs() -> "tuple[str, list[str]]":
    """Gives `-c`, or the script or module, and the words after it."""
    # `sys.argv` lacks the code and the module's name, and an old Python has none yet.
    words = getattr(sys, "orig_argv", None) or read("/proc/self/cmdline").split("\0")[:-1]
    words = words or ["python", *getattr(sys, "argv", [])]
    for at in range(1, len(words)):
        if re.fullmatch(r"-[a-zA-Z]*c", words[at]):
            return "-c", words[at + 1 :]
        if words[at].startswith("-m") and words[at] != "-m":
            return words[at][2:], words[at + 1 :]
        if not words[at].startswith("-") and words[at - 1] not in ("-W", "-X"):
            return words[at], words[at + 1 :]
    return "", []


def is_a_build(program: str, arguments: "list[str]") -> bool:
    name = os.path.basename(program)
    if program == "-c":
        return bool(arguments and re.search(CODE_OF_A_BUILD, arguments[0]))
    if "setup" in name and name.endswith(".py"):
        calls_setuptools = name == "setup.py" or re.search(r"(?s)(setuptools|distutils).*\bsetup\(", read(program))
        # A project's own command, such as `bench`, may go on to use the GPU.
        only_packages = any(re.fullmatch(COMMAND_OF_A_BUILD, word) for word in arguments)
        only_asks = name == "setup.py" and all(word.startswith("-") for word in arguments)
        return bool(calls_setuptools) and (only_packages or only_asks) and not {"test", "pytest"} & set(arguments)
    return len(arguments) == 2 and bool(re.fullmatch(STEP_OF_A_BACKEND, arguments[0]))


def follow_into_children() -> None:
    """A tool isolates a build by giving it another PYTHONPATH, which must still lead here."""
    import subprocess

    start_child = subprocess.Popen.__init__
    ours = {name: os.environ[name] for name in (LOAN, OLDER_SETUPTOOLS, SHOWN_GPUS) if name in os.environ}

    def start_with_hook(self: Any, args: Any, *more: Any, **options: Any) -> None:
        variables = dict(os.environ if options.get("env") is None else options["env"])
        folders = [folder for folder in variables.get("PYTHONPATH", "").split(os.pathsep) if folder]
        if HERE not in folders and not more:
            options["env"] = {**variables, **ours, "PYTHONPATH": os.pathsep.join([HERE, *folders])}
        start_child(self, args, *more, **options)

    subprocess.Popen.__init__ = start_with_hook  # type: ignore[method-assign]


def report_the_build() -> None:
    """A script keeps its own streams, so only this tells the run why a build inside it has failed."""
    print_error = sys.excepthook

    def report_error(*error: Any) -> None:
        import traceback

        tell_the_run({"Raised": "".join(traceback.format_exception(*error))})
        print_error(*error)

    sys.excepthook = report_error
    tell_the_run({"StartedIn": os.getcwd()})


def run_the_hidden_sitecustomize() -> None:
    """pip isolates a build with a file of this name, and a system may have one too."""
    folders = [os.path.abspath(folder) for folder in sys.path]
    spec = find_in("sitecustomize", folders[folders.index(HERE) + 1 :])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def start() -> None:
    run_the_hidden_sitecustomize()
    program, arguments = what_runs()
    builds = is_a_build(program, arguments)
    if builds:
        os.environ[IN_A_BUILD] = "1"
        report_the_build()
    elif IN_A_BUILD not in os.environ and not re.fullmatch(FRONTEND, os.path.basename(program)):
        return
    follow_into_children()
    if LOAN in os.environ:
        importlib.import_module("nvcc_shim_loan").lend()
    if builds and OLDER_SETUPTOOLS in os.environ:
        importlib.import_module("nvcc_shim_setuptools").put_first()
    if builds and SHOWN_GPUS in os.environ:
        importlib.import_module("nvcc_shim_gpus").show()
