import re
import subprocess
import sys
from pathlib import Path

import pytest

from postgres_server import CHECKOUT
from tarn_project import BUILD


@pytest.mark.install
def test_installed_program_loads_nothing_from_the_checkout(source, project, tmp_path):
    cmake = Path(sys.prefix) / "bin/cmake"
    subprocess.run([cmake, "--install", BUILD, "--prefix", tmp_path / "staged"], check=True)
    prefix = (tmp_path / "staged").rename(tmp_path / "moved")
    project.binary = prefix / "bin/tarn"
    source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (20), (22)")

    traced = {"LD_DEBUG": "libs", "PATH": ""}
    sync = project.run("sync", env=traced)
    query = project.run("sql", "SELECT sum(id) FROM shop_public.t", env=traced)

    assert "42" in query.stdout
    loaded = {
        Path(p).resolve() for p in re.findall(r"calling init: (.+)", sync.stderr + query.stderr)
    }
    assert any(path.name.startswith("libduckdb") for path in loaded)
    assert [path for path in loaded if path.is_relative_to(CHECKOUT)] == []
