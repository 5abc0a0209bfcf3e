"""What a guest is told at its first boot."""

import json
import subprocess
from urllib.parse import unquote

import pytest

from stoker import InputError, OperationFailed
from tests.boot import boot_metadata, parts, user_data
from tests.support import actions, attr, hot, outputs, ref, res, server

URL = "http://stoker.example:8004"


def polling(**properties):
    return server(user_data_format="SOFTWARE_CONFIG", **properties)


@pytest.mark.parametrize(
    ("given", "expected"),
    [("héllo\r\n", "héllo\r\n"), ("", ""), (ref("config"), "#cloud-config\nhostname: h\n")],
)
def test_raw_user_data_is_the_text_or_the_body_of_a_config(stack, sandbox, given, expected):
    config = res("OS::Heat::CloudConfig", cloud_config={"hostname": "h"})
    stack.apply(hot({"config": config, "host": server(user_data=given, user_data_format="RAW")}))

    assert user_data(stack, sandbox).decode() == expected


def test_the_default_format_has_heats_parts_and_is_the_same_every_time(stack, sandbox):
    host = {**server(user_data="#!/bin/sh\n"), "metadata": {"role": "web"}}
    stack.apply(hot({"host": host, "twin": host}))

    found = parts(user_data(stack, sandbox))

    assert [(name, part.get_content_subtype()) for name, part in found.items()] == [
        ("cloud-config", "cloud-config"),
        ("boothook.sh", "cloud-boothook"),
        ("part-handler.py", "part-handler"),
        ("cfn-userdata", "x-cfninitdata"),
        ("loguserdata.py", "x-shellscript"),
        ("cfn-init-data", "x-cfninitdata"),
    ]
    assert json.loads(found["cfn-init-data"].get_payload()) == {"role": "web"}
    assert user_data(stack, sandbox) == user_data(stack, sandbox, "twin")


@pytest.mark.parametrize(
    ("script", "status", "logged"),
    [("#!/bin/sh\necho héllo", 0, "héllo"), ("#!/bin/sh\necho no >&2; exit 3", 3, "no"), ("words", 0, "not run")],
)
def test_the_boot_parts_run_the_users_script(stack, sandbox, tmp_path, script, status, logged):
    stack.apply(hot({"host": server(user_data=script)}))
    # The guest's folders are moved, and each part is then used as cloud-init uses it.
    message = user_data(stack, sandbox).replace(b"/var/lib", bytes(tmp_path)).replace(b"/var/log", bytes(tmp_path))
    texts = {name: part.get_payload(decode=True).decode() for name, part in parts(message).items()}
    subprocess.run(["sh", "-c", texts["boothook.sh"]], check=True)
    handler = {}
    exec(texts["part-handler.py"], handler)
    handler["handle_part"](None, *handler["list_types"](), "cfn-userdata", texts["cfn-userdata"])
    runner = tmp_path / "runner"
    runner.write_text(texts["loguserdata.py"])
    runner.chmod(0o700)

    assert subprocess.run([runner], check=False).returncode == status

    assert logged in (tmp_path / "heat-provision.log").read_text()
    assert (tmp_path / "heat-cfntools/provision-finished").exists() == (status == 0)


@pytest.mark.parametrize(("metadata", "url"), [({"role": "web"}, None), ({}, URL)])
def test_the_default_format_needs_no_address_and_gives_no_needless_credential(stack, sandbox, metadata, url):
    plan = stack.plan(hot({"host": server() | {"metadata": metadata}}))
    stack.stoker.apply(plan, public_url=url)

    assert plan.without_public_url() == ()
    assert "cfn-credentials" not in parts(user_data(stack, sandbox))


def test_with_no_address_a_polling_server_is_made_with_a_warning_and_no_credential(stack, sandbox):
    plan = stack.apply(hot({"host": polling()}, outputs=outputs(agent=attr("host", "os_collect_config"))))

    assert ["host" in warning.message for warning in plan.without_public_url()] == [True]
    assert (boot_metadata(stack, sandbox), stack.outputs()) == ({"deployments": []}, {"agent": {}})


def test_a_credential_is_a_secret_and_no_change(stack, sandbox):
    reader = res("OS::Heat::Value", value=attr("host", "os_collect_config"))
    shown = outputs(agent=attr("reader", "value"), none=attr("plain", "os_collect_config"))
    resources = {"host": polling(), "reader": reader, "plain": server()}
    stack.stoker.apply(stack.plan(hot(resources, outputs=shown)), public_url=URL)
    secret = boot_metadata(stack, sandbox)["os-collect-config"]["cfn"]["secret_access_key"]
    assert actions(stack.plan()) == {}

    plan = stack.apply(hot(resources | {"host": polling(software_config_transport="POLL_SERVER_HEAT")}, outputs=shown))

    assert actions(plan) == {"host": "update", "reader": "update"}
    assert stack.outputs()["agent"]["heat"]["password"] == secret, "it needs no address to keep the one it has"
    assert list(stack.show().secret_outputs) == ["agent"]
    assert secret not in repr([plan.changes, list(stack.stoker.events(stack.name))])


@pytest.mark.parametrize(("version", "filesystem"), [("2.2.0", "root"), ("3.3.0", None)])
def test_an_ignition_config_gets_the_metadata_as_files(stack, sandbox, version, filesystem):
    config = {"ignition": {"version": version}, "storage": {"files": [{"path": "/etc/motd"}]}}
    stack.stoker.apply(stack.plan(hot({"host": polling(user_data=json.dumps(config))})), public_url=URL)

    own, added, _ = json.loads(user_data(stack, sandbox))["storage"]["files"]

    assert own == {"path": "/etc/motd"}
    assert (added["path"], added.get("filesystem")) == ("/var/lib/heat-cfntools/cfn-init-data", filesystem)
    assert "cfn" in json.loads(unquote(added["contents"]["source"].removeprefix("data:,")))["os-collect-config"]


def test_an_ignition_config_with_no_place_for_files_is_refused(stack):
    with pytest.raises(InputError, match="'storage' must be a map"):
        stack.plan(hot({"host": polling(user_data='{"ignition": {"version": "3.0.0"}, "storage": []}')}))


@pytest.mark.parametrize("text", ["[1]", '{"ignition": 1}', "[" * 5000, "Content-Type: multipart/mixed\n\nwords"])
def test_text_that_only_resembles_ignition_or_a_message_is_one_plain_part(stack, sandbox, text):
    stack.apply(hot({"host": polling(user_data=text)}))

    assert parts(user_data(stack, sandbox))[None].get_payload() == text


@pytest.mark.parametrize(
    "host",
    [
        server(user_data="x" * 50_000),
        server(user_data=ref("both"), user_data_format="RAW"),
        polling(user_data=ref("both")),
        polling(user_data=ref("nearly")),
        server() | {"metadata": {"motd": "x" * 48_000}},
    ],
)
def test_a_plan_says_once_that_user_data_is_too_long_and_does_not_quote_it(stack, host):
    configs = {
        "half": res("OS::Heat::CloudConfig", cloud_config={"motd": "x" * 25_000}),
        "both": res("OS::Heat::MultipartMime", parts=[{"config": ref("half")}] * 2),
        "nearly": res("OS::Heat::SoftwareConfig", config="x" * 48_000),
    }

    with pytest.raises(InputError, match=r"host: user_data comes to \d+ bytes .* at most 65535$") as refusal:
        stack.plan(hot({**configs, "host": host}))

    assert len(refusal.value.problems) == 1


def test_user_data_that_turns_out_too_long_fails_before_nova_is_asked(stack, cloud):
    word = res("OS::Heat::RandomString", length=500)
    text = {"list_join": ["", [attr("word", "value")] * 100]}

    with pytest.raises(OperationFailed, match="at most 65535"):
        stack.apply(hot({"word": word, "host": polling(user_data=text)}))

    assert cloud.writes() == []
