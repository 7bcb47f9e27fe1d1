"""PostgreSQL's JDBC driver on the SQL port. The checks are in `jdbc/PortCheck.java`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sql_client import new_credential
from waiting import TIMEOUT_SECONDS

pytestmark = pytest.mark.interop

JAVA = Path(sys.prefix) / "lib/jvm/bin/java"
JARS = Path(sys.prefix) / "jars"


def test_driver_lists_reads_writes_and_cancels(project):
    project.remove_connection()
    credential, server = new_credential(project, "writer"), project.serve()
    (driver,) = JARS.glob("postgresql-*.jar")
    tuning = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    command = [JAVA, *tuning, "-Duser.timezone=America/Sao_Paulo", "-cp", driver]
    command += [Path(__file__).with_name("jdbc") / "PortCheck.java"]
    command += [f"jdbc:postgresql://127.0.0.1:{server.sql_port}/lake", credential.client_id]
    result = subprocess.run(
        command,
        env=os.environ | {"PGPASSWORD": credential.client_secret},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert len(project.read_with_pyiceberg("shop.orders")) == 9
    server.stop()
