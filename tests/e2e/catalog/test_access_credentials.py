"""`tarn credentials` and the token route."""

import base64
import datetime as dt
from dataclasses import replace

import pytest
from rest_requests import NAMESPACES, create_namespace

from lake_table import files_under
from rest_client import TOKEN_ROUTE, Credential, RestClient, create_credential

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


def works(client):
    status = client.get(NAMESPACES).status
    assert status in (200, 401)
    return status == 200


def exchange(client, token):
    return client.request_token(
        grant_type=EXCHANGE, subject_token=token, subject_token_type=ACCESS_TOKEN, scope="catalog"
    )


def exchanged(client):
    return replace(client, token=exchange(client, client.token).expect()["access_token"])


def create_token(lake, name, *flags):
    return lake.json("credentials", "create", name, "--role", "reader", "--token", *flags)


def listed(lake):
    return {row["name"]: row for row in lake.json("credentials", "list")}


def days_left(row):
    left = dt.datetime.fromisoformat(row["expires_at"]) - dt.datetime.now(dt.UTC)
    return round(left / dt.timedelta(days=1))


def test_create_prints_the_secret_and_list_does_not(lake, name):
    flags = ["--role", "writer", "--namespace", "a", "--namespace", "b", "--holds-commits"]
    made = lake.json("credentials", "create", name, *flags)
    assert list(made) == ["name", "role", "client_id", "client_secret", "expires_at"]
    assert len(made["client_secret"]) >= 43, "256 bits need that many characters"
    row = listed(lake)[name]
    assert dt.datetime.fromisoformat(row.pop("created_at")).tzinfo
    assert row == {
        "name": name,
        "role": "writer",
        "kind": "client",
        "client_id": made["client_id"],
        "namespaces": ["a", "b"],
        "holds_commits": True,
        "expires_at": None,
    }


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ([], "--role"),
        (["--role", "owner"], "reader"),
        (["--role", "admin", "--namespace", "a"], "admin"),
        (["--role", "reader", "--holds-commits"], "writer"),
        (["--role", "reader", "--expires", "soon"], "soon"),
        (["--role", "reader", "--namespace", ""], "namespace"),
    ],
)
def test_wrong_usage_makes_no_credential(flags, word, lake, name):
    assert word in lake.run("credentials", "create", name, *flags, status=2).stderr
    assert name not in listed(lake)


def test_name_must_be_free_to_create_and_taken_to_change(lake, anonymous, name):
    for command in ("rotate", "revoke"):
        assert name in lake.run("credentials", command, name, status=2).stderr
    credential = create_credential(lake, name, "reader")
    assert name in lake.run("credentials", "create", name, "--role", "admin", status=2).stderr
    assert works(anonymous.log_in(credential))


@pytest.mark.parametrize("scope", [{"scope": "PRINCIPAL_ROLE:ALL"}, {"scope": "catalog"}, {}])
@pytest.mark.parametrize("place", ["form", "basic"])
def test_client_credentials_grant(place, scope, anonymous, writer_credential):
    client_id, secret = writer_credential.client_id, writer_credential.client_secret
    basic = base64.b64encode(f"{client_id}:{secret}".encode()).decode()
    identity = {
        "form": {"client_id": client_id, "client_secret": secret},
        "basic": {"headers": {"Authorization": f"Basic {basic}"}},
    }
    reply = anonymous.request_token(grant_type="client_credentials", **identity[place], **scope)
    granted = reply.expect()
    assert (granted["token_type"].lower(), granted["issued_token_type"]) == ("bearer", ACCESS_TOKEN)
    assert granted["expires_in"] in (3599, 3600)
    assert reply.headers["Cache-Control"] == "no-store"
    assert works(replace(anonymous, token=granted["access_token"]))


def test_wrong_secret_and_unknown_client_get_the_same_answer(anonymous, writer_credential):
    wrong_secret, unknown_client = (
        anonymous.try_log_in(replace(writer_credential, **{part: "wrong"})).expect(401)
        for part in ("client_secret", "client_id")
    )
    assert wrong_secret == unknown_client
    assert wrong_secret["error"] == "invalid_client"


def test_bad_token_request_gets_an_oauth_error(anonymous, writer_credential):
    good = {
        "grant_type": "client_credentials",
        "client_id": writer_credential.client_id,
        "client_secret": writer_credential.client_secret,
    }
    for change, error in [
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"scope": "PRINCIPAL_ROLE:admin"}, "invalid_scope"),
        ({"grant_type": EXCHANGE}, "invalid_request"),
    ]:
        assert anonymous.request_token(**good | change).expect(400)["error"] == error
    for body in (b"", b"%", b"\xff=\xff&&=", b"grant_type=client_credentials&client_id=%FF%00"):
        for headers in ({}, {"Authorization": "Basic !!!"}, {"Authorization": "Basic /w=="}):
            reply = anonymous.post(TOKEN_ROUTE, body, headers)
            assert reply.status in (400, 401), (body, headers)
            assert isinstance(reply.json["error"], str)


def test_exchanged_token_has_the_same_rights(lake, anonymous, name):
    first = anonymous.log_in(create_credential(lake, name, "reader"))
    second = exchanged(first)
    assert second.token != first.token
    assert works(first)
    assert works(second)
    create_namespace(second, name).expect_error(403)
    assert exchange(first, "unknown").status in (400, 401)


def test_rotation_ends_the_old_secret_and_its_tokens(lake, anonymous, writer, name):
    old = create_credential(lake, name, "reader")
    client = anonymous.log_in(old)
    clients = [client, exchanged(client)]
    assert all(map(works, clients))
    rotated = lake.json("credentials", "rotate", name)
    assert not any(map(works, clients))
    anonymous.try_log_in(old).expect(401)
    assert exchange(anonymous, client.token).status in (400, 401)
    assert rotated["client_id"] == old.client_id
    assert works(anonymous.log_in(replace(old, client_secret=rotated["client_secret"])))
    assert works(writer)


def test_revoked_credential_stays_dead_when_its_name_is_used_again(lake, anonymous, name):
    credential = create_credential(lake, name, "reader")
    client = anonymous.log_in(credential)
    assert works(client)
    lake.run("credentials", "revoke", name)
    assert not works(client)
    assert name not in listed(lake)
    create_credential(lake, name, "admin")
    assert not works(client)
    anonymous.try_log_in(credential).expect(401)


def test_long_lived_token_is_made_rotated_and_revoked(lake, anonymous, name):
    made = create_token(lake, name)
    assert "client_secret" not in made
    assert (days_left(made), listed(lake)[name]["kind"]) == (90, "token")
    first = replace(anonymous, token=made["token"])
    assert works(first)
    create_namespace(first, name).expect_error(403)

    rotated = lake.json("credentials", "rotate", name, "--expires", "30d")
    second = replace(anonymous, token=rotated["token"])
    assert (days_left(rotated), works(first), works(second)) == (30, False, True)
    lake.run("credentials", "revoke", name)
    assert not works(second)


def test_expired_credential_is_refused_until_it_gets_a_new_end(lake, server, anonymous, name):
    credential = create_credential(lake, name, "reader", "--expires", "1ms")
    client = replace(anonymous, token=create_token(lake, f"{name}_t", "--expires", "1ms")["token"])
    server.wait_until(lambda: not works(client), "the token to expire")
    assert exchange(anonymous, client.token).status in (400, 401)
    anonymous.try_log_in(credential).expect(401)
    rotated = lake.json("credentials", "rotate", name, "--expires", "1d")
    assert works(anonymous.log_in(Credential(name, rotated["client_id"], rotated["client_secret"])))


def test_token_lasts_no_longer_than_its_credential(lake, anonymous, name):
    granted = anonymous.try_log_in(create_credential(lake, name, "reader", "--expires", "10m"))
    assert granted.expect()["expires_in"] <= 600
    assert exchange(anonymous, granted.json["access_token"]).expect()["expires_in"] <= 600


def test_token_ends_after_its_lifetime(own_lake):
    own_lake.configure_serve(token_lifetime="1s")
    credential, server = create_credential(own_lake, "short", "reader"), own_lake.serve()
    client = RestClient(server.port).log_in(credential)
    server.wait_until(lambda: not works(client), "the token to expire")
    assert exchange(client, client.token).status in (400, 401)
    assert client.try_log_in(credential).expect()["expires_in"] == 1


def test_secrets_and_tokens_reach_no_file_log_or_reply(lake, server, anonymous, name):
    credential = create_credential(lake, name, "reader")
    client = anonymous.log_in(credential)
    secret = credential.client_secret
    hidden = [
        secret,
        client.token,
        exchanged(client).token,
        create_token(lake, f"{name}_t")["token"],
    ]
    slips = [
        anonymous.try_log_in(
            Credential(name, client_id=secret, client_secret=credential.client_id)
        ),
        anonymous.try_log_in(replace(credential, client_secret=f"{secret} ")),
        anonymous.post(f"{TOKEN_ROUTE}?client_secret={secret}", b""),
        anonymous.get(f"{NAMESPACES}?access_token={client.token}"),
        replace(anonymous, token=secret).get(NAMESPACES),
        create_namespace(client, name),
    ]
    assert all(reply.status >= 400 for reply in slips)
    hidden.append(lake.json("credentials", "rotate", name)["client_secret"])

    places = {str(path): path.read_bytes() for path in [server.log, *files_under(lake.folder)]}
    places |= {f"reply {number}": reply.content for number, reply in enumerate(slips)}
    places["audit"] = lake.run("audit", "--format", "json").stdout.encode()
    places["list"] = lake.run("credentials", "list").stdout.encode()
    for each in hidden:
        assert [place for place, content in places.items() if each.encode() in content] == []
