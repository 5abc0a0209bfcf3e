"""Stock agents reach their one resource with the credential that Stoker gave them, and reach nothing else."""

import json
import socket
from hashlib import sha256
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
import requests
from keystoneclient.contrib.ec2.utils import Ec2Signer

from tests import agents
from tests.api.driver import eventually
from tests.support import attr, hot, outputs, ref, res

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CFN_SIGNAL = {"Status": "SUCCESS", "Reason": "done", "UniqueId": "1", "Data": "up"}
TOO_LARGE = 1024 * 1024 + 1


def send(method, url, **options):
    return requests.request(method, url, timeout=60, allow_redirects=False, **options)


def shown(stack, key):
    return eventually(lambda: stack.outputs()[key])


def waiting(transport="TOKEN_SIGNAL"):
    resources = {
        "handle": res("OS::Heat::WaitConditionHandle", signal_transport=transport),
        "other": res("OS::Heat::WaitConditionHandle"),
        "wait": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
    }
    ways = {name: attr("handle", name) for name in ("signal", "curl_cli", "token", "endpoint")}
    return hot(resources, outputs=outputs(data=attr("wait", "data"), **ways))


def way_in(stack, transport):
    return json.loads(shown(stack.begin_create(waiting(transport)), "signal"))


def data_of(stack):
    return json.loads(stack.wait("CREATE_COMPLETE").outputs()["data"])


def signals(stack):
    return stack.heat.resources.metadata(stack.address, "handle")


def altered(secret):
    return secret[:-1] + ("0" if secret[-1] != "0" else "1")


# Each transport


@pytest.mark.lab
def test_curl_cli_in_a_shell_completes_a_wait_condition(stack):
    assert "200" in agents.run_curl(shown(stack.begin_create(waiting()), "curl_cli"), "up")
    assert data_of(stack) == {"1": "up"}


@pytest.mark.parametrize(("method", "body", "data"), [("POST", b"", None), ("PUT", b'{"data": "up"}', "up")])
def test_a_signed_url_takes_a_body_of_any_content_type_or_none(stack, method, body, data):
    url = way_in(stack, "CFN_SIGNAL")["alarm_url"]
    headers = {"Content-Type": "application/x-www-form-urlencoded"} if body else {}

    assert send(method, url, data=body, headers=headers).status_code == 200
    assert data_of(stack) == {"1": data}


@pytest.mark.parametrize("known_by", ["name", "id", "address"])
def test_a_guest_logs_in_and_signals_with_heats_own_client(stack, known_by):
    guest = agents.log_in(**way_in(stack, "HEAT_SIGNAL"))

    guest.resources.signal(getattr(stack, known_by), "handle", {"data": "up"})

    assert data_of(stack) == {"1": "up"}


def test_an_aws_handle_is_a_url_for_cfn_signal_and_any_host_name_reaches_it(stack):
    resources = {
        "handle": res("AWS::CloudFormation::WaitConditionHandle"),
        "wait": res("AWS::CloudFormation::WaitCondition", Handle=ref("handle"), Timeout=600),
    }
    stack.begin_create(hot(resources, outputs=outputs(url=ref("handle"), data=attr("wait", "Data"))))

    assert send("PUT", shown(stack, "url"), data=json.dumps(CFN_SIGNAL), headers={"Host": "proxy.example"}).ok
    assert data_of(stack) == {"1": "up"}


@pytest.mark.lab
@pytest.mark.parametrize(("collector", "transport"), [("cfn", "CFN_SIGNAL"), ("heat", "HEAT_SIGNAL")])
def test_os_collect_config_fetches_a_deployment_and_the_answer_completes_it(stack, tmp_path, collector, transport):
    stack.begin_create(agents.deploying(collector, signal_transport=transport))
    eventually(stack.heat.software_deployments.list)

    [job] = agents.collect(tmp_path, collector, shown(stack, "agent"))
    agents.notify(job, {"deploy_stdout": "done", "deploy_status_code": 0})

    assert job["config"] == agents.SCRIPT
    assert stack.wait("CREATE_COMPLETE").outputs()["said"] == "done"


# Polls in CloudFormation's form


@pytest.fixture
def agent(stack):
    """The settings of a `cfn` collector."""
    return stack.create(agents.deploying("cfn", signal_transport="NO_SIGNAL")).outputs()["agent"]["cfn"]


def question(agent):
    return {"Action": "DescribeStackResource", "StackName": agent["stack_name"], "LogicalResourceId": "host"}


def poll(agent, method="GET", to=None, **changes):
    """With signature version 2. `to` is where a proxy would pass it on to."""
    url = urlsplit(agent["metadata_url"])
    params = {**question(agent), "AWSAccessKeyId": agent["access_key_id"], "SignatureVersion": "2", **changes}
    signed = {"params": params, "verb": method, "host": url.netloc, "path": url.path}
    params["Signature"] = Ec2Signer(agent["secret_access_key"]).generate(signed)
    return send(method, to or agent["metadata_url"], **{"params" if method == "GET" else "data": params})


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_poll_signed_for_the_public_url_passes_a_proxy_that_changes_its_host_and_path(served, stacks, method):
    served.restart(public_url="https://cloud.example/heat")
    stack = stacks().create(agents.deploying("cfn", signal_transport="NO_SIGNAL"))

    reply = poll(stack.outputs()["agent"]["cfn"], method, to=f"{served.url}/v1/")

    metadata = json.loads(ElementTree.fromstring(reply.text).findtext(".//Metadata"))
    assert [job["config"] for job in metadata["deployments"]] == [agents.SCRIPT]


def test_a_poll_as_cfn_hup_makes_it_is_signed_with_version_4_and_answered_in_json(agent):
    url, params = urlsplit(agent["metadata_url"]), {**question(agent), "ContentType": "JSON"}
    scope = "20260101/us-east-1/cloudformation/aws4_request"
    claim = f"AWS4-HMAC-SHA256 Credential={agent['access_key_id']}/{scope},SignedHeaders=host;x-amz-date"
    headers = {"Host": url.netloc, "X-Amz-Date": "20260101T000000Z", "Authorization": claim}
    signed = {"params": params, "verb": "GET", "host": url.netloc, "path": url.path, "headers": headers}
    signature = Ec2Signer(agent["secret_access_key"]).generate({**signed, "body_hash": sha256().hexdigest()})

    good, bad = (
        send("GET", url.geturl(), params=params, headers=headers | {"Authorization": f"{claim},Signature={it}"})
        for it in (signature, altered(signature))
    )

    detail = good.json()["DescribeStackResourceResponse"]["DescribeStackResourceResult"]["StackResourceDetail"]
    assert (len(detail["Metadata"]["deployments"]), bad.status_code) == (1, 401)


def test_a_polling_key_reads_only_its_own_resource_and_dies_with_it(stack, agent):
    assert poll(agent, StackName=stack.id).status_code == 200
    assert poll(agent, LogicalResourceId="job").status_code == 403
    assert poll(agent, StackName="other").status_code == 403
    assert poll(agent | {"secret_access_key": altered(agent["secret_access_key"])}).status_code == 401
    refused = poll(agent, Action="DeleteStack")
    assert (refused.status_code, "'DeleteStack' is not supported" in refused.text) == (400, True)

    stack.update(hot({}))

    assert poll(agent).status_code == 401


# Refusals


def test_a_token_reaches_only_its_own_resource_and_dies_with_it(stack, http):
    token = shown(stack.begin_create(waiting()), "token")
    own = f"{stack.path}/resources/handle"

    def status(method, path, token=token):
        return http.request(method, path, headers={"X-Auth-Token": token}).status_code

    elsewhere = [("POST", f"{stack.path}/resources/other/signal"), ("GET", f"{stack.path}/resources/other/metadata")]
    elsewhere += [("GET", own), ("DELETE", f"{own}/signal"), ("GET", "/stacks/other"), ("GET", "/stacks/a%0Ab/c/d")]
    elsewhere += [("GET", f"/stacks/{stack.name}/other/resources/handle/metadata"), ("GET", "/stacks/detail")]
    assert {status(*route) for route in elsewhere} == {403}
    assert {status("GET", path, altered(token)) for path in ("/stacks", f"{own}/metadata")} == {401}
    assert (status("POST", f"{own}/signal"), status("GET", f"{own}/metadata")) == (200, 200)

    stack.wait("CREATE_COMPLETE").update(hot({}))

    assert status("GET", f"{own}/metadata") == 401


def test_no_part_of_a_signed_url_can_be_changed(stack):
    url = way_in(stack, "CFN_SIGNAL")["alarm_url"]
    changed = [altered(url), url.replace("/handle?", "/other?"), url.replace("/waitcondition/", "/signal/")]
    changed += [f"{url}&Config=1", url.partition("?")[0], url + "%C3%A9"]

    assert {send("POST", it).status_code for it in changed} == {401}
    assert signals(stack) == {}


def test_a_login_needs_the_password_and_the_guests_own_project(stack):
    way = way_in(stack, "HEAT_SIGNAL")

    def log_in(password=way["password"], project=way["project_id"]):
        user = {"id": way["user_id"], "password": password}
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"id": project}},
        }
        return send("POST", f"{way['auth_url']}/auth/tokens", json={"auth": auth}).status_code

    assert [log_in(), log_in(altered(way["password"])), log_in(project="other"), log_in(7)] == [201, 401, 403, 400]


@pytest.mark.parametrize("door", ["signed URL", "guest's token", "user's token"])
def test_a_body_that_is_not_valid_or_too_large_changes_nothing(stack, http, door):
    if door == "signed URL":
        url, token = way_in(stack, "CFN_SIGNAL")["alarm_url"], None
    else:
        url = shown(stack.begin_create(waiting()), "endpoint")
        token = stack.outputs()["token"] if door == "guest's token" else http.headers["X-Auth-Token"]
    bodies = [b"{", b"\xff", b"[]", b'{"data": "\\u0000"}', b"{}".ljust(TOO_LARGE)]

    statuses = [send("POST", url, data=body, headers={"X-Auth-Token": token}).status_code for body in bodies]

    assert (statuses, signals(stack)) == ([400, 400, 400, 400, 413], {})


def test_a_wrong_credential_is_refused_before_the_body_is_read(stack):
    url = urlsplit(altered(way_in(stack, "CFN_SIGNAL")["alarm_url"]))

    with socket.create_connection((url.hostname, url.port), 60) as connection, connection.makefile("rb") as replies:
        connection.sendall(f"POST {url.path}?{url.query} HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n".encode())
        assert b" 401 " in replies.readline()


def test_neither_the_log_nor_the_metrics_hold_a_guests_secret(served, stack, caplog):
    caplog.set_level("INFO", "stoker")
    url = way_in(stack, "CFN_SIGNAL")["alarm_url"]

    send("POST", url)

    eventually(lambda: " guest=guest" in caplog.text)
    metrics = send("GET", f"{served.url}/metrics").text
    assert 'route="/v1/waitcondition/arn:{arn}"' in metrics
    assert url.rpartition("=")[2] not in caplog.text + metrics
