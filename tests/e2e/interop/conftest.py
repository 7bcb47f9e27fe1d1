import os
import secrets
import sys
from pathlib import Path

import engines
import pytest
from pyspark.sql import SparkSession
from readers import DeltaLake, Polars, PyIceberg, SparkDelta, SparkIceberg

from rest_client import create_credential

ENVIRONMENT = Path(sys.prefix)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Has Iceberg tables of its own in the catalog `own`."""
    folder = tmp_path_factory.mktemp("spark")
    os.environ.pop("SPARK_HOME", None)
    os.environ["JAVA_HOME"] = str(ENVIRONMENT / "lib/jvm")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
    settings = {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": folder / "scratch",
        "spark.driver.extraClassPath": ENVIRONMENT / "jars/*",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,"
        "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.own": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.own.type": "hadoop",
        "spark.sql.catalog.own.cache-enabled": "false",
        "spark.sql.catalog.own.warehouse": folder / "own",
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.sql.session.timeZone": "UTC",
        # The rest suits many tiny queries.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        " -XX:ReservedCodeCacheSize=256m",
        "spark.driver.memory": "2g",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    gateway = session.sparkContext._gateway
    session.stop()
    gateway.shutdown()
    gateway.proc.kill()
    gateway.proc.wait()


@pytest.fixture(scope="session", params=["spark", "pyiceberg", "polars"])
def iceberg_reader(request):
    if request.param == "spark":
        return SparkIceberg(request.getfixturevalue("spark"))
    return PyIceberg() if request.param == "pyiceberg" else Polars()


@pytest.fixture(scope="session")
def delta_readers(spark):
    return [DeltaLake(), SparkDelta(spark)]


@pytest.fixture
def new_credential(project):
    """Takes a role, and flags of `tarn credentials create`."""
    return lambda *options: create_credential(project, f"engine_{secrets.token_hex(4)}", *options)


@pytest.fixture
def connect_spark(resources, spark, project, new_credential):
    """Takes what `new_credential` does. The project must be serving."""
    return lambda *options: resources.enter_context(
        engines.ConnectedSpark(spark, project, new_credential(*options))
    )


@pytest.fixture
def connect_pyiceberg(project, new_credential):
    return lambda *options: engines.connect_pyiceberg(project, new_credential(*options))
