"""Stands in for dbt with a Snowflake target, so that the order of a build is quick to test.

The project's manifest.json is the warehouse's. A node named `bad*` fails, and `hang` waits for a
signal. Models on the lake are made through its port.
"""

import argparse
import json
import os
import re
import signal
import sys
from fnmatch import fnmatch
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("command")
parser.add_argument("--select", nargs="*", default=["fqn:*"])
for option in ["--project-dir", "--target-path", "--profiles-dir"]:
    parser.add_argument(option, type=Path)
arguments, _ = parser.parse_known_args()
assert (os.environ["DO_NOT_TRACK"], os.environ["DBT_SEND_ANONYMOUS_USAGE_STATS"]) == ("1", "false")

manifest = json.loads((arguments.project_dir / "manifest.json").read_text())
selected = {
    id: node
    for id, node in manifest["nodes"].items()
    if any(fnmatch(f"fqn:{'.'.join(node['fqn'])}", wanted) for wanted in arguments.select)
}
arguments.target_path.mkdir(exist_ok=True)
(arguments.target_path / "manifest.json").write_text(json.dumps(manifest))
if arguments.command == "list":
    print("\n".join(json.dumps({"unique_id": id}) for id in selected))
    sys.exit()

password = os.environ.get("DBT_ENV_SECRET_TARN")
with (arguments.project_dir / "runs").open("a") as runs:
    names = sorted(node["alias"] for node in selected.values())
    print(json.dumps({"on_lake": bool(password), "names": names, "argv": sys.argv}), file=runs)
if "hang" in names:
    signal.pause()
if password:
    import psycopg2

    port = re.search(r"port: (\d+)", (arguments.profiles_dir / "profiles.yml").read_text())[1]
    lake = psycopg2.connect(
        host="127.0.0.1", port=port, dbname="lake", user="dbt", password=password
    )
    for node in selected.values():
        if node["config"]["materialized"] == "table":
            lake.cursor().execute(
                f"CREATE SCHEMA IF NOT EXISTS {node['schema']};"
                f"CREATE OR REPLACE TABLE {node['schema']}.{node['alias']} AS SELECT 1 AS n"
            )
    lake.commit()
failed = {id for id, node in selected.items() if node["alias"].startswith("bad")}
results = [{"unique_id": id, "status": "error" if id in failed else "success"} for id in selected]
(arguments.target_path / "run_results.json").write_text(json.dumps({"results": results}))
sys.exit(bool(failed))
