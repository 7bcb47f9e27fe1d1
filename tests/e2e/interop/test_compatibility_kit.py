"""Apache Iceberg's REST Compatibility Kit, through the subclasses in `kit`."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import pyspark
import pytest

from rest_client import SCOPE, TOKEN_ROUTE, catalog_uri, create_credential

pytestmark = pytest.mark.interop

JAVA = Path(sys.prefix) / "lib/jvm/bin"
JARS = [
    *sorted(Path(sys.prefix).glob("kit-jars/*.jar")),
    *sorted(Path(pyspark.__file__).parent.glob("jars/hadoop-client-*.jar")),
    *Path(pyspark.__file__).parent.glob("jars/jcl-over-slf4j-*.jar"),
]
# The kit's commits name data files here. They do not exist, and nothing writes them.
IMAGINARY_FILES = "/path/to"


@dataclass(frozen=True)
class Outcome:
    passed: int
    # These need a table or view outside any namespace, for which REST has no path.
    skipped: set[str]
    # Where Tarn differs on purpose, and the words with which the test then fails.
    failed: dict[str, str] = field(default_factory=dict)


EXPECTED = {
    "TarnCatalogTests": Outcome(
        passed=104,
        skipped={
            "createAndDropEmptyNamespace",
            "listNamespacesWithEmptyNamespace",
            "listTablesInEmptyNamespace",
            "namespacePropertiesOnEmptyNamespace",
        },
        failed={
            # It commits a data file by a bare name, which lies in no allowed location.
            "testCatalogWithCustomMetricsReporter": ".parquet lies outside the table's folder",
        },
    ),
    "TarnViewCatalogTests": Outcome(passed=50, skipped={"listViewsInEmptyNamespace"}),
}


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    classes = tmp_path_factory.mktemp("kit")
    path = os.pathsep.join(map(str, [classes, *JARS]))
    sources = Path(__file__).with_name("kit").glob("*.java")
    subprocess.run([JAVA / "javac", "-proc:none", "-cp", path, "-d", classes, *sources], check=True)
    return path


def run_suite(suite, classpath, folder, settings):
    """Returns JUnit's `testcase` elements by name."""
    tuning = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    properties = settings | {"rck.local": "false", "java.io.tmpdir": folder}
    command = [JAVA / "java", *tuning, "-cp", classpath]
    command += [f"-D{name}={value}" for name, value in properties.items()]
    command += ["org.junit.platform.console.ConsoleLauncher", "execute", "--details=none"]
    command += ["--select-class", f"org.apache.iceberg.rest.{suite}", "--reports-dir", folder]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    report = folder / "TEST-junit-jupiter.xml"
    assert report.exists(), result.stdout + result.stderr
    cases = ElementTree.parse(report).iter("testcase")
    return {case.get("name").removesuffix("()"): case for case in cases}


def describe_failure(case):
    """The message, and the line of the test that it came from. Empty unless the case failed."""
    trace = case.findtext("failure") or case.findtext("error")
    if not trace:
        return ""
    message, *frames = trace.split("\n\tat ")
    in_tests = [frame for frame in frames if "CatalogTests." in frame]
    return "\n  ".join([case.get("name"), message.strip()[:1000], *in_tests[:1]])


@pytest.mark.parametrize("suite", EXPECTED)
def test_kit_passes(suite, classpath, project, tmp_path):
    folder = tmp_path / "kit"
    folder.mkdir()
    project.configure_lake(external_locations=[str(folder), IMAGINARY_FILES])
    writer = create_credential(project, "kit", "writer")
    server = project.serve()
    settings = {
        "uri": catalog_uri(server),
        "warehouse": "lake",
        "credential": f"{writer.client_id}:{writer.client_secret}",
        "oauth2-server-uri": catalog_uri(server) + TOKEN_ROUTE,
        "scope": SCOPE,
    }
    cases = run_suite(suite, classpath, folder, settings)

    expected = EXPECTED[suite]
    failures = {name: text for name, case in cases.items() if (text := describe_failure(case))}
    if surprises := [text for name, text in failures.items() if name not in expected.failed]:
        pytest.fail("\n".join([f"{len(surprises)} of {len(cases)} failed", *surprises]), False)
    for name, words in expected.failed.items():
        assert words in failures.get(name, "")
    skipped = {name for name, case in cases.items() if case.find("skipped") is not None}
    assert skipped == expected.skipped
    assert len(cases) - len(skipped) - len(failures) == expected.passed
    server.stop()
