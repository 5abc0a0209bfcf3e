"""`make test-guest`: real cloud-init, cfn-tools and agents, in a booted guest. A boot is slow, so a test has few."""

import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from stoker import OperationFailed, Stoker
from stoker.sandbox import Sandbox
from tests.agents import swift_over_http
from tests.api.driver import Served
from tests.guest.hypervisor import STOKER, SWIFT, Hypervisor
from tests.support import Stack, actions, attr, hot, outputs, ref, res, server

URL = f"http://{STOKER}"
PATIENCE = 900


class WithGuests(Stack):
    def carry_out(self, plan):
        self.stoker.apply(plan, timeout=PATIENCE, public_url=URL)
        return actions(plan)

    def converge(self, template):
        return self.carry_out(self.plan(template))


@pytest.fixture
def sandbox():
    """A guest lives in real time."""
    with closing(Sandbox()) as cloud:
        yield cloud


@pytest.fixture
def hypervisor(sandbox, state, tmp_path):
    served = Served(sandbox, state, None)
    served.start(public_url=URL)
    with closing(Hypervisor(sandbox, tmp_path, {STOKER: urlsplit(served.url).port})) as hypervisor:
        yield hypervisor
    served.stop()
    print(hypervisor.consoles()[-20_000:])
    assert "169.254.169.254" not in hypervisor.consoles()


@pytest.fixture
def stack(hypervisor, sandbox, state, tmp_path):
    with Stoker(sandbox, state) as stoker:
        yield WithGuests(stoker, tmp_path / "templates")


def filled(text, **values):
    return {"str_replace": {"template": text, "params": values}}


_RAW_SCRIPT = r"""#!/bin/sh
SIGNAL --data-binary "{\"id\": \"a\", \"data\": \"$(cat /srv/word /var/lib/cloud/data/instance-id | xargs)\"}"
"""


def test_raw_user_data_signals_and_a_heal_waits_for_the_new_guest(stack):
    settings = {"write_files": [{"path": "/srv/word", "content": "grüß\n"}]}
    parts = [
        {"config": ref("settings")},
        {"config": filled(_RAW_SCRIPT, SIGNAL=attr("handle", "curl_cli")), "filename": "setup.sh"},
    ]
    resources = {
        "handle": res("OS::Heat::WaitConditionHandle"),
        "settings": res("OS::Heat::CloudConfig", cloud_config=settings),
        "parts": res("OS::Heat::MultipartMime", parts=parts),
        "host": server(user_data_format="RAW", user_data=ref("parts")),
        "ready": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=PATIENCE),
    }

    stack.converge(hot(resources, outputs=outputs(data=attr("ready", "data"))))
    first = stack.ids()["host"]
    assert json.loads(stack.outputs()["data"]) == {"a": f"grüß {first}"}

    stack.carry_out(stack.stoker.plan_heal(stack.name, ["host"]))

    assert first != stack.ids()["host"]
    assert stack.ids()["host"] in stack.outputs()["data"]


_CFN_SCRIPT = """#!/bin/sh -e
cat >/etc/cfn/cfn-hup.conf <<END
[main]
stack=STACK
credential-file=/etc/cfn/cfn-credentials
region=RegionOne
interval=1
END
cat >/etc/cfn/hooks.conf <<END
[report]
triggers=post.update
path=Resources.host.Metadata
action=/srv/report
runas=root
END
cat >/srv/report <<'END'
#!/bin/sh
/opt/aws/bin/cfn-init -s STACK -r host
/opt/aws/bin/cfn-signal -e $? -i "$(cat /srv/word)" -d "$(cat /srv/word)" 'HANDLE'
END
chmod +x /srv/report
/srv/report
(while sleep 3; do /opt/aws/bin/cfn-hup -f; done) >/dev/console 2>&1 &
"""


def test_the_cfn_tools_write_a_file_and_cfn_hup_sees_new_metadata(stack):
    def site(word, count):
        script = filled(_CFN_SCRIPT, STACK={"get_param": "OS::stack_name"}, HANDLE=ref("handle"))
        files = {"/srv/word": {"content": word, "mode": "000644", "owner": "root", "group": "root"}}
        host = server(user_data=script) | {"metadata": {"AWS::CloudFormation::Init": {"config": {"files": files}}}}
        ready = res("AWS::CloudFormation::WaitCondition", Handle=ref("handle"), Timeout=PATIENCE, Count=count)
        resources = {"handle": res("AWS::CloudFormation::WaitConditionHandle"), "host": host, "ready": ready}
        return hot(resources, outputs=outputs(data=attr("ready", "Data")))

    stack.converge(site("one", 1))
    assert '"one": "one"' in stack.outputs()["data"]

    assert stack.converge(site("two", 2)) == {"host": "update", "ready": "update"}
    assert '"two": "two"' in stack.outputs()["data"]


_JOB = """#!/bin/sh
[ "$word" != fail ] || { echo "it was told to fail" >&2; exit 3; }
echo "$deploy_action $word" >>/srv/history
cat /srv/history >"$heat_outputs_path.history"
"""


def deploying(polls, **jobs):
    """Each job is given as its word, its transport and its actions."""
    host = server(user_data_format="SOFTWARE_CONFIG", software_config_transport=polls)
    config = {"group": "script", "config": _JOB, "inputs": [{"name": "word"}], "outputs": [{"name": "history"}]}
    resources = {
        "host": host | {"metadata": {"os-collect-config": {"polling_interval": 3}}},
        "script": res("OS::Heat::SoftwareConfig", **config),
    }
    for name, (word, signals, verbs) in jobs.items():
        given = {"input_values": {"word": word}, "signal_transport": signals, "actions": verbs}
        resources[name] = res("OS::Heat::SoftwareDeployment", server=ref("host"), config=ref("script"), **given)
    return hot(resources, outputs=outputs(**{name: attr(name, "history") for name in jobs}))


def test_one_server_takes_deployments_by_each_transport_and_reports_a_failure_and_a_delete(stack, hypervisor, sandbox):
    always, last = ["CREATE", "UPDATE"], ("bye", "CFN_SIGNAL", ["DELETE"])
    with swift_over_http(sandbox) as reachable:
        hypervisor.forwards[SWIFT] = urlsplit(reachable("http://swift/")).port
        stack.converge(deploying("POLL_SERVER_CFN", a=("cfn", "CFN_SIGNAL", always), last=last))
        host = stack.ids()["host"]

        stack.converge(deploying("POLL_SERVER_HEAT", b=("heat", "HEAT_SIGNAL", always), last=last))
        with pytest.raises(OperationFailed, match=r"(?s)3.*it was told to fail"):
            stack.converge(deploying("POLL_SERVER_HEAT", b=("fail", "HEAT_SIGNAL", always), last=last))
        stack.converge(deploying("POLL_TEMP_URL"))
        stack.converge(deploying("POLL_TEMP_URL", c=("swift", "TEMP_URL_SIGNAL", always)))

    assert stack.outputs()["c"].splitlines() == ["CREATE cfn", "CREATE heat", "DELETE bye", "CREATE swift"]
    assert stack.ids()["host"] == host
