"""Each way to install gives a program that needs nothing but the system's C library."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from object_stores import Minio
from postgres_server import CHECKOUT
from tarn_project import BUILD

pytestmark = pytest.mark.install


def by_cmake(folder):
    cmake = Path(sys.prefix) / "bin/cmake"
    subprocess.run([cmake, "--install", BUILD, "--prefix", folder / "staged"], check=True)
    return (folder / "staged").rename(folder / "moved")


def from_archive(folder):
    (archive,) = (BUILD / "package").glob("*.tar.gz")
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder / "tarn"


def from_conda_package(folder):
    (package,) = (BUILD / "package").glob("*.tar.bz2")
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))
    subprocess.run(
        [conda, "create", "--yes", "--quiet", "--offline", "--prefix", folder / "env", package],
        env=os.environ | {"CONDA_PKGS_DIRS": str(folder / "cache")},
        check=True,
    )
    return folder / "env"


def from_git_url(folder):
    """Builds the last commit from nothing, and keeps nothing of the clone."""
    clone = folder / "clone"
    subprocess.run(["git", "clone", "--quiet", CHECKOUT.as_uri(), clone], check=True)
    plain = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("TARN_", "MAKE", "PYTHON"))
    }
    plain["PATH"] = ":".join(p for p in os.get_exec_path() if not Path(p).is_relative_to(CHECKOUT))
    subprocess.run(["make", "-C", clone, "install", f"PREFIX={folder}/tarn"], env=plain, check=True)
    shutil.rmtree(clone)
    return folder / "tarn"


@pytest.mark.parametrize(
    "install",
    [
        by_cmake,
        pytest.param(from_archive, marks=pytest.mark.long),
        pytest.param(from_conda_package, marks=pytest.mark.long),
        pytest.param(from_git_url, marks=pytest.mark.long),
    ],
)
def test_installed_program_loads_nothing_from_the_checkout(
    install, source, project, resources, tmp_path
):
    project.binary = install(tmp_path) / "bin/tarn"
    resources.enter_context(Minio()).hold_lake(project)
    source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (20), (21)")

    traced = {"LD_DEBUG": "libs", "PATH": ""}
    project.run("sync", env=traced)
    source.run("UPDATE t SET id = 22 WHERE id = 21")
    sync = project.run("sync", env=traced)
    query = project.run(
        "sql", "SELECT sum(id) FROM shop_public.t WHERE NOT _fivetran_deleted", env=traced
    )

    assert "42" in query.stdout
    loaded = {
        Path(p).resolve() for p in re.findall(r"calling init: (.+)", sync.stderr + query.stderr)
    }
    assert any(path.name.startswith("httpfs") for path in loaded)
    assert [path for path in loaded if path.is_relative_to(CHECKOUT)] == []
