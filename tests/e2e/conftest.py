import os
import re
import zlib
from collections import defaultdict
from contextlib import ExitStack

import pytest

from postgres_server import FAST_SETTINGS, PostgresServer
from source_database import Source
from tarn_project import Project

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# libpq would take a host, a password or options from these.
for variable in [name for name in os.environ if name.startswith("PG")]:
    del os.environ[variable]


def pytest_addoption(parser):
    parser.addoption("--shared-state", action="store_true", help="keep every state on PostgreSQL")


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    """Marks all but every fourth case of a `sampled` test as long. Its name picks the first."""
    sampled = defaultdict(list)
    for item in items:
        if item.get_closest_marker("sampled") and not item.get_closest_marker("long"):
            sampled[item.nodeid.partition("[")[0]].append(item)
    for name, cases in sampled.items():
        stride = min(len(cases), 4)
        for place, case in enumerate(cases, zlib.crc32(name.encode())):
            if place % stride:
                case.add_marker(pytest.mark.long)


@pytest.fixture(scope="session")
def postgres():
    """The server that the tests of one process share. A test that harms one makes its own."""
    with PostgresServer(FAST_SETTINGS) as server:
        # The default rounds are most of what a connection costs its client.
        server.run(f"SET scram_iterations = 1; ALTER ROLE postgres PASSWORD '{server.password}'")
        yield server


@pytest.fixture(scope="session", autouse=True)
def _shared_state(request):
    if request.config.getoption("--shared-state"):
        server = request.getfixturevalue("postgres")
        Project.make_state = lambda: Source(server)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory):
    """The folder for them. A finding also gets an exit status that no test expects, unlike 1."""
    folder = tmp_path_factory.mktemp("sanitizers")
    for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"]:
        os.environ[name] = f"{os.environ.get(name, '')} exitcode=66 log_path='{folder}/report'"
    return folder


@pytest.fixture(autouse=True)
def _no_sanitizer_finding(sanitizer_reports):
    """Sees those of a process that the test kills or leaves running, too."""
    yield
    findings = []
    for report in sanitizer_reports.iterdir():
        text = report.read_text(errors="replace")
        report.unlink()
        if re.search(r"(ERROR|WARNING): \w+Sanitizer", text):
            findings.append(text)
    if findings:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.fixture
def resources():
    """Closes projects, databases and servers in the reverse of the order they were made in."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_server(resources):
    def make(settings=None, version=18):
        return resources.enter_context(PostgresServer(FAST_SETTINGS | (settings or {}), version))

    return make


@pytest.fixture
def make_source(resources, postgres):
    def make(server=postgres, options=""):
        return resources.enter_context(Source(server, options))

    return make


@pytest.fixture
def make_project(resources, tmp_path):
    def make(source=None, name="project"):
        return resources.enter_context(Project(tmp_path / name, source))

    return make


@pytest.fixture
def source(make_source):
    return make_source()


@pytest.fixture
def project(make_project, source):
    return make_project(source)
