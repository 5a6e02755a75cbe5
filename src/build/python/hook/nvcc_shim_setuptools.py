"""Gives a build an older setuptools, from a folder of nvcc-shim's. No environment is changed."""

import os
import re
import sys
from typing import Any

from nvcc_shim_common import OLDER_SETUPTOOLS, AfterImport, read


def install_no_egg(module: Any) -> None:
    """Before setuptools 80, `setup.py install` made an egg, which may need `pkg_resources` when it is imported."""
    initialize = module.install.initialize_options

    def initialize_options(self: Any) -> None:
        initialize(self)
        self.old_and_unmanageable = True

    module.install.initialize_options = initialize_options


def put_first() -> None:
    """Another package of the same command keeps its own setuptools if it asks for a newer one."""
    limit, folder = os.environ[OLDER_SETUPTOOLS].split(",", 1)
    floors = re.findall(r"setuptools *[>~=]=? *(\d+)", read("pyproject.toml"))
    if all(int(floor) < int(limit) for floor in floors):
        sys.path.insert(0, folder)
        AfterImport("setuptools.command.install", install_no_egg)
