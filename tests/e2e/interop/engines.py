"""Spark and PyIceberg, set up by running the text that `tarn connect` prints."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from unittest import mock


def _secrets(credential):
    return {"TARN_CLIENT_ID": credential.client_id, "TARN_CLIENT_SECRET": credential.client_secret}


def connect_pyiceberg(project, credential):
    names = {}
    with mock.patch.dict(os.environ, _secrets(credential)):
        exec(project.run("connect", "pyiceberg").stdout, names)
    return names["catalog"]


def spark_arguments(project, credential):
    """What `spark-sql` gets when the text is pasted into a shell."""
    script = "spark-sql() { printf '%s\\0' \"$@\"; }\n" + project.run("connect", "spark").stdout
    env = os.environ | _secrets(credential)
    return subprocess.check_output(["bash", "-euc", script], env=env, text=True).split("\0")


class ConnectedSpark:
    """A new session of the running Spark, since starting another takes long."""

    def __init__(self, spark, project, credential):
        self._session = spark.newSession()
        for flag, value in pairwise(spark_arguments(project, credential)):
            if flag == "--packages":
                for package in value.split(","):
                    jar = "{1}-{2}.jar".format(*package.split(":"))
                    assert Path(sys.prefix, "jars", jar).exists(), f"{package} is not tested"
            elif flag == "--conf":
                self._configure(*value.split("=", 1))

    def _configure(self, name, value):
        if name == "spark.sql.extensions":  # Fixed when Spark starts.
            assert value in self._session.conf.get(name).split(",")
        else:
            self._session.conf.set(name, value)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Stops the thread that renews its token."""
        catalogs = self._session._jsparkSession.sessionState().catalogManager()
        catalogs.catalog("lake").icebergCatalog().close()

    def run(self, *statements):
        """Returns the rows of the last."""
        for statement in statements:
            rows = self._session.sql(statement).collect()
        return [tuple(row) for row in rows]
