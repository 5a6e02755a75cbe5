"""Packs folders into a mirror of the form that NVIDIA's redistributable archives have.

make_mirror.py COMPONENTS MIRROR RELEASE PLATFORM

Each folder in COMPONENTS becomes one archive. RELEASE is like 11.8.0.
"""

import hashlib
import json
import sys
import tarfile
import zipfile
from pathlib import Path

components, mirror, release, platform = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4]
manifest = {"release_date": "2000-01-01"}
for folder in sorted(components.iterdir()):
    top = f"{folder.name}-{platform}-{release}-archive"
    relative_path = f"{folder.name}/{platform}/{top}" + (".zip" if platform.startswith("windows") else ".tar.xz")
    path = mirror / relative_path
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for file in sorted(folder.rglob("*")):
                archive.write(file, Path(top) / file.relative_to(folder))
    else:
        with tarfile.open(path, "w:xz", preset=0) as archive:
            archive.add(folder, top)
    content = path.read_bytes()
    entry = {"relative_path": relative_path, "sha256": hashlib.sha256(content).hexdigest(), "size": str(len(content))}
    manifest[folder.name] = {"name": folder.name, "version": release, platform: entry}
(mirror / f"redistrib_{release}.json").write_text(json.dumps(manifest, indent=2))
