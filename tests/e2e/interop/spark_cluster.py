"""A standalone Spark master with two workers, all on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pyspark

from postgres_server import free_port
from waiting import wait_until

ENVIRONMENT = Path(sys.prefix)
HOME = Path(pyspark.__file__).parent
# These suit programs that live for seconds.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
VARIABLES = {
    "JAVA_HOME": str(ENVIRONMENT / "lib/jvm"),
    "SPARK_HOME": str(HOME),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "SPARK_DAEMON_JAVA_OPTS": f"{JAVA_OPTIONS} -Dspark.master.rest.enabled=false",
    "PYSPARK_PYTHON": sys.executable,
}


class SparkCluster:
    def __init__(self, folder):
        self._folder = folder
        self._processes = []
        self._ui_port = free_port()
        self.events = folder / "events"
        self.events.mkdir()

    def __enter__(self):
        port = free_port()
        self.master = f"spark://127.0.0.1:{port}"
        try:
            self._start("master.Master", "--port", port, "--webui-port", self._ui_port)
            for name in ("one", "two"):
                room = ["--cores", 1, "--memory", "1g", "--work-dir", self._folder / name]
                self._start("worker.Worker", *room, "--webui-port", 0, self.master)
            wait_until(lambda: self._state().get("aliveworkers") == 2, "two workers")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def options(self):
        """For the `spark` section. Tarn needs VARIABLES too."""
        [jar] = ENVIRONMENT.glob("jars/iceberg-spark-runtime-*.jar")
        conf = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": str(self.events),
            "spark.eventLog.compress": "false",
            # So that nothing in the event log is hidden.
            "spark.redaction.regex": "matches no key",
            "spark.driver.extraJavaOptions": JAVA_OPTIONS,
            "spark.executor.extraJavaOptions": JAVA_OPTIONS,
            "spark.sql.shuffle.partitions": "4",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
        }
        submit = str(HOME / "bin/spark-submit")
        return {"master": self.master, "submit": submit, "jars": [str(jar)], "conf": conf}

    def running(self):
        return [app["name"] for app in self._state()["activeapps"]]

    def finished(self):
        return [app["name"] for app in self._state()["completedapps"]]

    def printed(self):
        """The event logs, and all that the master, the workers and the executors have logged."""
        names = ["*.log", "events/**/*events*", "*/app-*/*/std*"]
        paths = [path for name in names for path in self._folder.glob(name) if path.is_file()]
        return "".join(path.read_text(errors="replace") for path in paths)

    def _start(self, role, *arguments):
        program = [HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}"]
        with (self._folder / f"{len(self._processes)}.log").open("w") as log:
            self._processes.append(
                subprocess.Popen(
                    [*program, "--host", "127.0.0.1", *map(str, arguments)],
                    env=os.environ | VARIABLES | {"SPARK_LOCAL_DIRS": str(self._folder / "local")},
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )

    def _state(self):
        assert all(process.poll() is None for process in self._processes), self.printed()[-4000:]
        try:
            url = f"http://127.0.0.1:{self._ui_port}/json/"
            with build_opener(ProxyHandler({})).open(url, timeout=60) as reply:
                return json.load(reply)
        except (OSError, ValueError):
            return {}
