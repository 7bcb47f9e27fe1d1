import os
import shlex
import subprocess
import sys

from postgres_server import CHECKOUT
from tarn_project import BINARY


def run_demo(folder):
    return subprocess.run(
        [sys.executable, CHECKOUT / "examples/shop/demo.py", BINARY, folder],
        env=os.environ | {"PYTHONPATH": str(CHECKOUT / "tests/support")},
        capture_output=True,
        text=True,
        check=False,
    )


def test_demo_runs_twice_and_its_suggestions_work_without_the_server(tmp_path):
    for _ in range(2):
        result = run_demo(tmp_path / "demo")
        assert result.returncode == 0, result.stdout + result.stderr
    story, suggestions = result.stdout.split("Try next")
    assert "revenue" in story
    commands = [shlex.split(line) for line in suggestions.splitlines() if "--project" in line]
    tables, status, query = (subprocess.check_output(line, text=True) for line in commands)
    assert "shop_public.orders" in tables
    assert "shop_public.orders" in status
    assert "shipped" in query


def test_demo_leaves_a_folder_that_is_not_its_own_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert run_demo(tmp_path).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
