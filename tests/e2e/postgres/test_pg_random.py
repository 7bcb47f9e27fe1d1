"""Random writes, schema changes and settings, with syncs that overlap them or are killed.

A seed fixes the statements, though not how they interleave with a sync. A failure prints them.
"""

import shutil
import subprocess
from contextlib import suppress
from random import Random

import pytest
from lake_checks import MODES, assert_lake_equals_source
from random_workload import Workload

ROUNDS = 8
SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 60))]


def let_run(process, seconds):
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)


def change_settings(project, workload, random):
    tables = {f"public.{random.choice(workload.tables).name}": {"mode": random.choice(MODES)}}
    project.configure(mode=random.choice(MODES), tables=tables)
    print(f"-- {project.options}")


def write_beside_syncs(project, workload, random):
    running = []
    for _ in range(random.randint(5, 25)):
        workload.step()
        draw = random.random()
        if draw < 0.15 and len(running) < 2:
            print("-- a sync starts")
            running.append(project.start("sync"))
        elif draw < 0.25 and running:
            print("-- a sync is killed")
            victim = running.pop(0)
            let_run(victim, random.uniform(0, 0.15))
            victim.kill()
            assert project.finish(victim, status=None).returncode in (0, -9)
        elif running:
            let_run(running[0], random.uniform(0, 0.03))
    for process in running:
        project.finish(process)


@pytest.mark.sampled
@pytest.mark.parametrize("seed", SEEDS)
def test_lake_equals_source_after_random_history(seed, request, make_source, make_project):
    random = Random(seed)
    source = make_source(
        request.getfixturevalue("oldest_postgres" if seed % 4 == 3 else "postgres")
    )
    project = make_project(source)
    method = "xmin" if seed % 5 == 2 else "wal"
    project.configure(method=method, mode=MODES[seed % 3], commit_every="20ms", chunk_size="8kB")
    workload = Workload(source, random)
    for _ in range(ROUNDS):
        if random.random() < 0.25:
            change_settings(project, workload, random)
        if random.random() < 0.2:
            shutil.rmtree(project.folder / ".tarn/cache", ignore_errors=True)
        write_beside_syncs(project, workload, random)
        print("-- sync")
        project.sync()
        workload.note_sync()
        assert_lake_equals_source(project)
