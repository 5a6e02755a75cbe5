"""A build backend that starts far faster than setuptools. It runs the project's `recipe.py` and packs `out`."""

import pathlib
import runpy
import shutil
import zipfile
from typing import Any


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    name = pathlib.Path("name").read_text()
    shutil.rmtree("out", ignore_errors=True)
    pathlib.Path("out").mkdir()
    recipe = runpy.run_path("recipe.py")

    about = f"{name}-1.dist-info"
    files = {f"{name}/{path.name}": path.read_bytes() for path in pathlib.Path("out").iterdir()}
    needs = "".join(f"Requires-Dist: {need}\n" for need in recipe.get("NEEDS", []))
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{needs}".encode()
    files[f"{about}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"]).encode()
    wheel = f"{name}-1-py3-none-linux_x86_64.whl"
    with zipfile.ZipFile(pathlib.Path(wheel_directory, wheel), "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return wheel
