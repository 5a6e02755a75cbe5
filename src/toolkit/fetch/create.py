"""Installs conda packages with py-rattler, on a machine that has no conda.

The arguments are py-rattler's folder, a cache, the prefix, the channel, and the packages.
As with conda, progress goes to standard output and a failure to standard error.
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path


async def create(cache: Path, prefix: Path, channel: str, packages: list[str]) -> None:
    from rattler import Gateway, VirtualPackage, VirtualPackageOverrides, install, solve

    gateway = Gateway(cache_dir=cache / "index")
    machine = VirtualPackage.detect(VirtualPackageOverrides.from_env())
    records = await solve([channel], packages, gateway=gateway, virtual_packages=machine)
    await install(records, prefix, cache_dir=cache / "packages", show_progress=sys.stdout.isatty())


rattler_folder, cache_folder, prefix_folder, channel_name, *wanted = sys.argv[1:]
sys.path.insert(0, rattler_folder)
failures = os.fdopen(os.dup(2), "w")
os.dup2(1, 2)
status = 0
try:
    asyncio.run(create(Path(cache_folder), Path(prefix_folder), channel_name, wanted))
except Exception as error:
    print(f"error: {error}", file=failures, flush=True)
    status = 1
# py-rattler's own threads can crash Python as it shuts down.
os._exit(status)
