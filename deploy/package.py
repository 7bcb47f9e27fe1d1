"""Packs an installed tarn as an archive and as a conda package."""

import argparse
import hashlib
import json
import platform
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import Any

type Record = dict[str, Any]  # Of an installed conda package.

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# These are compiled into the program, and have no file in lib/tarn.
HEADER_ONLY = {"cli11", "cpp-httplib", "indicators", "nlohmann_json"}


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def add_licences(prefix: Path, records: list[Record]) -> None:
    """Names the packages that the libraries come from, and copies their licences."""
    shipped = {path.name for path in (prefix / "lib/tarn").iterdir()}
    folder, lines = prefix / "share/doc/tarn/libraries", []
    for record in records:
        libraries = {Path(file).name for file in record["files"] if is_library(file)}
        if shipped.isdisjoint(libraries) and record["name"] not in HEADER_ONLY:
            continue
        lines.append(f"{record['name']} {record['version']} {record['build']}: {record['license']}")
        unpacked = Path(record["extracted_package_dir"])
        if not unpacked.exists():
            sys.exit(
                f"error: the licence of {record['name']} has left conda's cache\n"
                "  Remove build/env, and `make package` fetches it again."
            )
        if (unpacked / "info/licenses").exists():
            shutil.copytree(unpacked / "info/licenses", folder / record["name"])
    (folder / "README").write_text(
        "\n".join(["The libraries are from conda-forge:", "", *lines, ""])
    )


def is_library(file: str) -> bool:
    return file.startswith(("lib/", "duckdb/"))


def describe(path: Path, prefix: Path) -> Record:
    data = path.read_bytes()
    return {
        "_path": str(path.relative_to(prefix)),
        "path_type": "softlink" if path.is_symlink() else "hardlink",
        "sha256": hashlib.sha256(data).hexdigest(),
        "size_in_bytes": len(data),
    }


def add_conda_info(prefix: Path, version: str, glibc: str) -> None:
    paths = [describe(path, prefix) for path in files_in(prefix)]
    index = {
        "name": "tarn",
        "version": version,
        "build": "0",
        "build_number": 0,
        "subdir": SUBDIRS[platform.machine()],
        "depends": [f"__glibc >={glibc}"],
        "license": "Apache-2.0",
        "timestamp": int(time.time() * 1000),
    }
    info = prefix / "info"
    info.mkdir()
    (info / "index.json").write_text(json.dumps(index, indent=1))
    (info / "paths.json").write_text(json.dumps({"paths": paths, "paths_version": 1}, indent=1))
    (info / "files").write_text("".join(f"{path['_path']}\n" for path in paths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the installation, which this uses up")
    parser.add_argument("environment", type=Path, help="the conda environment that built it")
    arguments = parser.parse_args()
    prefix, output = arguments.prefix, arguments.prefix.parent
    descriptions = sorted((arguments.environment / "conda-meta").glob("*.json"))
    records = [json.loads(file.read_text()) for file in descriptions]
    version = subprocess.check_output([prefix / "bin/tarn", "--version"], text=True).split()[-1]

    add_licences(prefix, records)
    archive = output / f"tarn-{version}-linux-{platform.machine()}"
    print(
        shutil.make_archive(str(archive), "gztar", output, prefix.name, owner="root", group="root")
    )

    # The compiler's sysroot is the oldest C library that the program runs on.
    (glibc,) = (record["version"] for record in records if record["name"].startswith("sysroot_"))
    add_conda_info(prefix, version, glibc)
    package = output / f"tarn-{version}-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as tar:
        for path in files_in(prefix):
            tar.add(path, path.relative_to(prefix))
    print(package)
    shutil.rmtree(prefix)


if __name__ == "__main__":
    main()
