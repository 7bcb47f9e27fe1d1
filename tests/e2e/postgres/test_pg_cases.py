"""Runs each history in cases/, and compares the lake with the source at every `-- sync` line."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lake_checks import assert_lake_equals_source

CASES = sorted((Path(__file__).parent / "cases").glob("*.sql"))
OTHER_SETTINGS = {
    "live": ["key_changes", "no_key"],
    "history": ["toast", "column_changes"],
    "xmin": ["partition_removal", "enum_labels"],
    "no_cache": ["key_types", "rescued_toast"],
    "postgres13": ["partitions", "generated_columns"],
    "fewer_syncs": ["column_name_swap", "identity_changes"],
}
OPTIONS = {"live": {"mode": "live"}, "history": {"mode": "history"}, "xmin": {"method": "xmin"}}


def matrix():
    """Every case runs with the defaults, and two with each other setting. The rest is long."""
    for case in CASES:
        usual = ["defaults", *(k for k, names in OTHER_SETTINGS.items() if case.stem in names)]
        for setting in ["defaults", *OTHER_SETTINGS]:
            marks = [] if setting in usual else [pytest.mark.long]
            yield pytest.param(case, setting, id=f"{case.stem}-{setting}", marks=marks)


def steps(case, setting):
    script = case.read_text()
    if setting == "postgres13":  # It has no negative scales.
        script = script.replace("numeric(3, -2)", "numeric(5, 0)")
    *parts, rest = re.split(r"(?m)^-- sync\n", script)
    assert not rest.strip(), "a case ends with a sync"
    # The user's writes fail in that case until a sync has unpublished the table.
    if setting == "fewer_syncs" and case.stem != "identity_lost":
        return [parts[0], "".join(parts[1:])]
    return parts


def run_script(source, script):
    psql = [source.server.programs / "psql", "-qX", "-v", "ON_ERROR_STOP=1", source.url]
    result = subprocess.run(psql, input=script, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.sampled
@pytest.mark.parametrize(("case", "setting"), list(matrix()))
def test_lake_equals_source_after_each_step(case, setting, request, make_source, make_project):
    server = request.getfixturevalue("oldest_postgres" if setting == "postgres13" else "postgres")
    source = make_source(server)
    project = make_project(source)
    project.configure(**OPTIONS.get(setting, {}))
    for step in steps(case, setting):
        print(step)
        run_script(source, step)
        project.sync()
        assert_lake_equals_source(project)
        if setting == "no_cache":
            shutil.rmtree(project.folder / ".tarn/cache", ignore_errors=True)
