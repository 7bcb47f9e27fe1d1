"""Makes each step of `tarn maintain` go wrong in turn, through tests/support/fault_shim.cc."""

import itertools
import os
import shutil
import signal

import pytest

from delta_log import DeltaLog
from tarn_project import BUILD

KINDS = ["killed", "unknown", "stays_full"]


def maintain_with_fault(project, step=0, kind=""):
    """Returns the steps that it took."""
    trace = project.folder.parent / "trace"
    trace.write_text("")
    env = {
        "LD_PRELOAD": str(BUILD / "libfault_shim.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        "FAULT_FOLDER": f"{project.folder}/",
        "FAULT_TRACE": str(trace),
        "FAULT_STEP": str(step),
        "FAULT_KIND": kind,
    }
    result = project.run("maintain", env=env, status=None)
    assert result.returncode in (0, -signal.SIGKILL if kind == "killed" else 1), result
    return trace.read_text().splitlines()


@pytest.mark.long
def test_no_fault_harms_the_table_and_the_next_run_cleans_up(project, make_table, sync_each):
    table = make_table("t", rows=20, delta=True)
    project.sync()
    sync_each(*(f"INSERT INTO t VALUES ({-i}); DELETE FROM t WHERE id = {i}" for i in range(1, 4)))
    project.configure_lake(keep_history="0s", keep_orphans="0s")
    rows, log = table.all_rows(), DeltaLog(table.folder())
    saved = shutil.copytree(project.folder, project.folder.parent / "saved")

    steps = maintain_with_fault(project)
    # The last of a run of writes to one file stands for them all.
    numbers = [n for n, (a, b) in enumerate(itertools.pairwise([*steps, None]), 1) if a != b]
    for number, kind in zip(numbers, itertools.cycle(KINDS)):
        shutil.rmtree(project.folder)
        shutil.copytree(saved, project.folder)
        maintain_with_fault(project, number, kind)
        table.assert_no_file_is_missing()
        assert table.all_rows() == log.read().rows() == rows, (kind, steps[number - 1])
        table.maintain()
        assert log.read().paths() == table.data_paths()
        assert len(table.data_paths()) == 1
