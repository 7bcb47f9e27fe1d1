"""Where Tarn gets its S3 credentials, and what it says when they or the address are wrong."""

import json
from urllib.parse import parse_qs

import pytest

from object_stores import REGION, assumed_keys

pytestmark = pytest.mark.usefixtures("bucket", "items")

PERMISSIONS = {
    "write": "s3:PutObject",
    "read": "s3:GetObject",
    "list": "s3:ListBucket",
    "delete": "s3:DeleteObject",
}
ROLE = "arn:aws:iam::123456789012:role/tarn"


@pytest.fixture
def keyless(configure_store):
    configure_store(access_key_id=None, secret_access_key=None)


def assert_syncs(project):
    project.sync()
    project.assert_equals_source("items")


def everything_said(project, status):
    """The output of the commands that could repeat an error, and the files that could keep one."""
    results = [project.run(command, status=status) for command in ["debug", "sync"]]
    results += [project.run(command, status=None) for command in ["status", "tables", "plan"]]
    files = [path for path in (project.folder / ".tarn").rglob("*") if path.is_file()]
    return "".join(
        [result.stdout + result.stderr for result in results]
        + [path.read_text("latin-1") for path in files]
    )


@pytest.mark.usefixtures("keyless")
def test_keys_region_and_endpoint_come_from_the_environment(project, minio, monkeypatch):
    project.configure_lake(s3=None)
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
    monkeypatch.setenv("AWS_REGION", REGION)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.access_key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.secret_access_key)
    assert_syncs(project)


@pytest.mark.usefixtures("keyless")
def test_keys_come_from_the_chosen_profile(project, minio, monkeypatch, tmp_path):
    profiles = tmp_path / "credentials"
    profiles.write_text(
        "[default]\naws_access_key_id = other\naws_secret_access_key = other\n"
        f"[lake]\naws_access_key_id = {minio.access_key_id}\n"
        f"aws_secret_access_key = {minio.secret_access_key}\n"
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profiles))
    monkeypatch.setenv("AWS_PROFILE", "lake")
    assert_syncs(project)


def test_keys_from_dot_env_win_over_the_environment(project, minio, configure_store, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "other")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "other")
    with (project.folder / ".env").open("a") as file:
        file.write(f"LAKE_SECRET={minio.secret_access_key}\n")
    configure_store(secret_access_key="${LAKE_SECRET}")
    assert_syncs(project)


def test_role_is_assumed_with_the_external_id_and_its_key_is_used(
    project, minio, proxy, configure_store
):
    configure_store(role_arn=ROLE, external_id="tenant-42")
    project.sync()
    assume, *others = proxy.exchanges
    form = parse_qs(assume.body.decode())
    assert form["Action"] == ["AssumeRole"]
    assert (form["RoleArn"], form["ExternalId"]) == ([ROLE], ["tenant-42"])
    assert assume.access_key_id == minio.access_key_id
    keys = assumed_keys(assume.answer)
    used = {(other.access_key_id, other.headers["X-Amz-Security-Token"]) for other in others}
    assert used == {(keys["access_key_id"], keys["session_token"])}
    project.assert_equals_source("items")


def test_role_can_be_assumed_at_another_endpoint(project, minio, proxy, configure_store):
    configure_store(role_arn=ROLE, endpoint=minio.endpoint, sts_endpoint=proxy.endpoint)
    assert_syncs(project)
    assert {parse_qs(e.body.decode())["Action"][0] for e in proxy.exchanges} == {"AssumeRole"}


def test_role_that_cannot_be_assumed_is_named(project, configure_store):
    configure_store(role_arn=ROLE, secret_access_key="not-this-one")
    assert ROLE in project.run("sync", status=1).stderr


@pytest.mark.long
def test_the_four_documented_permissions_are_enough(source, project, minio, configure_store):
    configure_store(**minio.temporary_keys(*PERMISSIONS.values()))
    project.configure_lake(keep_recent="1ms", keep_history="1ms")
    project.run("debug")
    project.sync()
    source.run("DELETE FROM items WHERE id = 1")
    project.sync()
    [report] = project.json("maintain")
    assert report["files_removed"] > 0
    project.assert_equals_source("items")


@pytest.mark.parametrize("check", PERMISSIONS)
def test_debug_names_the_missing_permission(check, project, minio, configure_store):
    missing = PERMISSIONS[check]
    configure_store(**minio.temporary_keys(*set(PERMISSIONS.values()) - {missing}))
    rows = project.json("debug", status=1)
    failures = {row["check"]: row["detail"] for row in rows if row["result"] == "failed"}
    assert missing in failures[check]
    assert [name for name in PERMISSIONS.values() if name in json.dumps(failures)] == [missing]


def test_debug_does_not_warn_of_local_state_beside_a_local_lake(project):
    project.configure_lake(storage=None, s3=None)
    rows = [row for row in project.json("debug") if row["subject"] == "lake"]
    assert {row["result"] for row in rows} == {"ok"}


@pytest.mark.sampled
@pytest.mark.parametrize("wrong", [None, "secret_access_key", "session_token"])
def test_secrets_are_never_shown_or_kept(wrong, project, minio, configure_store):
    keys = minio.temporary_keys("s3:*") | ({wrong: "not-this-one"} if wrong else {})
    configure_store(**keys)
    said = everything_said(project, status=1 if wrong else 0)
    assert keys["secret_access_key"] not in said
    assert keys["session_token"] not in said


@pytest.mark.parametrize(
    "storage", ["s3://", "s3:///lake", "ftp://127.0.0.1/lake", "s3://key:hunter2@bucket/lake"]
)
def test_bad_storage_url_is_a_mistake_in_the_project_file(storage, project, proxy):
    project.configure_lake(storage=storage)
    error = project.run("sync", status=2).stderr
    assert "storage" in error
    assert "hunter2" not in error
    assert proxy.exchanges == []


def test_endpoint_that_is_no_url_is_a_mistake_in_the_project_file(project, minio, configure_store):
    configure_store(endpoint=minio.address)
    assert "endpoint" in project.run("sync", status=2).stderr
