"""Makes each step of `tarn maintain` go wrong in turn, through tests/support/fault_shim.cc."""

import itertools
import shutil

import pytest

from delta_log import DeltaLog
from faults import run_with_fault

KINDS = ["killed", "unknown", "stays_full"]


@pytest.mark.long
def test_no_fault_harms_the_table_and_the_next_run_cleans_up(project, make_table, sync_each):
    table = make_table("t", rows=20, delta=True)
    project.sync()
    sync_each(*(f"INSERT INTO t VALUES ({-i}); DELETE FROM t WHERE id = {i}" for i in range(1, 4)))
    project.configure_lake(keep_history="0s", keep_orphans="0s")
    rows, log = table.all_rows(), DeltaLog(table.folder())
    saved = shutil.copytree(project.folder, project.folder.parent / "saved")

    _, steps = run_with_fault(project, "maintain")
    # The last of a run of writes to one file stands for them all.
    numbers = [n for n, (a, b) in enumerate(itertools.pairwise([*steps, None]), 1) if a != b]
    for number, kind in zip(numbers, itertools.cycle(KINDS)):
        shutil.rmtree(project.folder)
        shutil.copytree(saved, project.folder)
        run_with_fault(project, "maintain", number, kind)
        table.assert_no_file_is_missing()
        assert table.all_rows() == log.read().rows() == rows, (kind, steps[number - 1])
        table.maintain()
        assert log.read().paths() == table.data_paths()
        assert len(table.data_paths()) == 1
