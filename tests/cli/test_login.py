"""The login is the `openstack` command's: `OS_*` variables over `clouds.yaml`, a region, and a prompt."""

import fcntl
import json
import os
import pty
import re
import signal
import ssl
import subprocess
import sys
import termios
from contextlib import closing, suppress
from pathlib import Path

import pytest
import requests

from stoker import InputError, Source, Stoker
from stoker.sandbox import ALT_PROJECT, DEFAULT_PROJECT, Sandbox
from tests.api.driver import eventually
from tests.certificates import write_certificate
from tests.keystone import PASSWORD, Keystone
from tests.support import dummy, hot, res

PROMPT = "Password for cloud mine: "
APPLY = ("apply", "s", "-t", "t.yaml", "--yes")


class TwoRegions(Keystone):
    """The path of each endpoint starts with its region and interface, which `reached` notes with the user."""

    def __init__(self, *arguments):
        self.reached, self.logins = set(), []
        super().__init__(*arguments)

    def answer(self, method, target, headers, body):
        if found := re.match(r"/(One|Two)-(public|internal)(?=/)", target):
            self.reached.add(found.groups())
            target = target[found.end() :]
        if target.endswith("/auth/tokens") and method == "POST":
            self.logins.append(body["auth"])
        return super().answer(method, target, headers, body)

    def _catalog(self, project):
        return [
            {
                **service,
                "endpoints": [
                    {
                        "interface": interface,
                        "region_id": region,
                        "url": service["endpoints"][0]["url"].replace(self.url, f"{self.url}/{region}-{interface}"),
                    }
                    for region in ("One", "Two")
                    for interface in ("public", "internal")
                ],
            }
            for service in super()._catalog(project)
        ]

    def configure(self, user="member", password=PASSWORD, **settings):
        auth = {"auth_url": f"{self.url}/identity/v3", "username": user, "user_domain_name": "Default"}
        auth |= {"project_id": self.users[user].project, **({"password": password} if password else {})}
        self.clouds_yaml.write_text(json.dumps({"clouds": {"mine": {"auth": auth, **settings}}}))


@pytest.fixture
def keystone(stoker, tmp_path, monkeypatch):
    with closing(Sandbox()) as sandbox, closing(TwoRegions(sandbox, tmp_path)) as it:
        it.configure(regions=["One", "Two"])
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(it.clouds_yaml))
        stoker.env |= {"STOKER_CLOUD": "mine", "OS_CLIENT_CONFIG_FILE": str(it.clouds_yaml)}
        stoker.template(resources={"net": res("OS::Neutron::Net")})
        yield it


class Terminal:
    """A command with a terminal of its own, at which a test types only what has been asked for."""

    def __init__(self, shell, *words):
        self._ours, theirs = pty.openpty()
        own = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
        self.process = shell.start(*words, stdin=theirs, stdout=theirs, stderr=theirs, **own)
        os.close(theirs)
        self.screen = ""

    def wait_for(self, text):
        while text not in self.screen:
            self.screen += os.read(self._ours, 65536).decode(errors="replace")
        return self

    def answer(self, typed):
        self.wait_for(PROMPT)
        os.write(self._ours, typed.encode())
        return self

    def finish(self, status):
        with suppress(OSError):
            while chunk := os.read(self._ours, 65536):
                self.screen += chunk.decode(errors="replace")
                if self.screen.count(PROMPT) > 1:
                    self.process.kill()
        os.close(self._ours)
        assert self.process.wait() == status, self.screen
        assert PASSWORD not in self.screen
        return self.screen


@pytest.mark.parametrize(
    ("variables", "place", "user"),
    [
        ({"OS_REGION_NAME": "", "OS_PASSWORD": ""}, ("One", "public"), "member"),
        ({"OS_REGION_NAME": "Two", "OS_INTERFACE": "internal"}, ("Two", "internal"), "member"),
        ({"OS_USERNAME": "stranger", "OS_TENANT_ID": ALT_PROJECT}, ("One", "public"), "stranger"),
        (
            {
                "OS_AUTH_TYPE": "v3password",
                "OS_USERNAME": "colleague",
                "OS_ENDPOINT_TYPE": "internal",
                "OS_NETWORK_ENDPOINT_OVERRIDE": "unread",
            },
            ("One", "public"),
            "colleague",
        ),
    ],
)
def test_variables_count_with_a_named_cloud_as_for_the_openstack_command(stoker, keystone, variables, place, user):
    command = [Path(sys.executable).with_name("openstack"), "--os-cloud", "mine", "network", "list"]
    subprocess.run(command, env=stoker.env | variables, cwd=stoker.folder, check=True, capture_output=True)
    theirs = keystone.reached, keystone.logins[-1]
    keystone.reached = set()

    stoker(*APPLY, env=variables)

    assert (keystone.reached, keystone.logins[-1]) == theirs
    assert (keystone.reached, keystone.service_calls[-1][0]) == ({place}, user)


@pytest.mark.parametrize("in_the_file", [None, "an old one"])
def test_the_password_of_the_environment_wins(stoker, keystone, in_the_file):
    keystone.configure(password=in_the_file)
    assert "CREATE_COMPLETE" in stoker(*APPLY, env={"OS_PASSWORD": PASSWORD}).stdout


def test_the_ca_bundle_of_the_environment_counts(stoker, keystone):
    bundle, key = write_certificate(stoker.folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(bundle, key)
    keystone.use_tls(context)
    keystone.configure()

    assert "CERTIFICATE_VERIFY_FAILED" in stoker(*APPLY, status=2).stderr
    assert "CREATE_COMPLETE" in stoker(*APPLY, env={"OS_CACERT": str(bundle)}).stdout


def test_the_option_wins_over_the_variable_with_or_without_a_named_cloud(stoker, keystone):
    openrc = {
        "STOKER_CLOUD": "",
        "OS_AUTH_URL": f"{keystone.url}/identity/v3",
        "OS_USERNAME": "member",
        "OS_PASSWORD": PASSWORD,
        "OS_USER_DOMAIN_NAME": "Default",
        "OS_PROJECT_ID": DEFAULT_PROJECT,
    }
    stoker("--region", "Two", *APPLY, env={"OS_REGION_NAME": "One"})
    stoker("destroy", "s", "--yes", "--region", "Two", env=openrc | {"OS_REGION_NAME": "One"})
    assert keystone.reached == {("Two", "public")}


@pytest.mark.parametrize("settings", [{}, {"regions": ["One", "Two"]}])
@pytest.mark.parametrize("command", [APPLY, ("serve", "--listen", "127.0.0.1:0")])
def test_a_region_that_the_cloud_lacks_is_refused(stoker, keystone, settings, command):
    keystone.configure(**settings)
    assert re.search(r"Three.* One, ?Two", stoker(*command, "--region", "Three", status=2).stderr)
    assert stoker.json("list")["stacks"] == []


def test_the_sandbox_ignores_the_variable_and_refuses_another_region(simple):
    simple(*APPLY, env={"OS_REGION_NAME": "Two"})
    assert "the sandbox has no region Two" in simple(*APPLY, "--region", "Two", status=2).stderr


@pytest.mark.parametrize("named_by", ["argument", "variable", "file"])
def test_a_stack_is_not_seen_as_lost_or_made_again_in_another_region(keystone, tmp_path, monkeypatch, named_by):
    source, state = Source(tmp_path / "t.yaml"), tmp_path / "state.db"
    with Stoker("mine", state, region="Two") as right:
        right.apply(right.plan("s", source))
        right.save_plan(right.plan("s"), tmp_path / "saved")
        before = right.show("s")
    if named_by == "variable":
        monkeypatch.setenv("OS_REGION_NAME", "One")
    keystone.reached = set()

    with Stoker("mine", state, region="One" if named_by == "argument" else None) as wrong:
        uses = [lambda: wrong.check("s"), lambda: wrong.plan_heal("s"), lambda: wrong.apply(wrong.plan_destroy("s"))]
        if named_by != "file":
            uses += [lambda: wrong.plan("s", source), lambda: wrong.load_plan("s", tmp_path / "saved")]
        for use in uses:
            with pytest.raises(InputError, match="belongs to the region Two, not to One") as caught:
                use()
            assert "Give --region Two" in caught.value.problems[0].hint
        assert (wrong.show("s"), keystone.reached) == (before, set())


def test_a_command_to_paste_keeps_the_region(stoker, keystone):
    stoker(*APPLY, "--region", "Two")
    assert "--cloud mine --region Two" in stoker("mark", "s", "net", env={"OS_REGION_NAME": "Two"}).stdout


def test_a_missing_password_is_asked_for_once(stoker, keystone):
    keystone.configure(password=None)
    assert "CREATE_COMPLETE" in Terminal(stoker, *APPLY).answer(f"{PASSWORD}\n").finish(0)
    assert "is destroyed" in Terminal(stoker, "destroy", "s", "--yes").answer(f"{PASSWORD}\n").finish(0)


@pytest.mark.parametrize(
    ("typed", "status", "said"),
    [("\n", 2, "no password"), ("\x04", 2, "no password"), ("\x03", 1, "interrupted"), ("wrong\n", 2, "cannot log in")],
)
def test_a_prompt_that_gets_no_good_answer_ends_the_command(stoker, keystone, typed, status, said):
    keystone.configure(password=None)
    screen = Terminal(stoker, *APPLY).answer(typed).finish(status)
    assert said in screen
    assert "Traceback" not in screen


@pytest.mark.parametrize("command", [APPLY, ("serve", "--listen", "127.0.0.1:0")])
def test_off_a_terminal_a_missing_password_is_an_error(stoker, keystone, command):
    keystone.configure(password=None)
    said = stoker(*command, status=2).stderr
    assert "no password was given" in said
    assert "OS_PASSWORD" in said


def test_what_needs_no_cloud_asks_for_no_password(stoker, keystone):
    stoker(*APPLY)
    keystone.configure(password=None, regions=["One", "Two"])
    (stoker.folder / "local.yaml").write_text(json.dumps(hot({"a": dummy()})))
    for words in ("show s", "protect s net", "validate --offline -t t.yaml", "apply local -t local.yaml --yes"):
        assert "Password" not in stoker.on_terminal(*words.split())


def test_a_program_is_asked_once_and_only_if_it_offers_to(keystone, tmp_path):
    keystone.configure(password=None)
    source, prompts = Source(tmp_path / "t.yaml"), []
    with Stoker("mine", tmp_path / "state.db") as silent, pytest.raises(InputError, match="no password"):
        silent.plan("s", source)
    with Stoker("mine", tmp_path / "state.db", ask_password=prompts.append) as unanswered:
        for _ in range(2):
            with pytest.raises(InputError, match="no password"):
                unanswered.plan("s", source)
    assert prompts == [PROMPT]


def test_a_server_asks_at_its_start_and_works_in_its_region(stoker, keystone):
    keystone.configure("server", password=None)
    terminal = Terminal(stoker, "serve", "--listen", "127.0.0.1:0", "--region", "Two")
    try:
        url = re.search(r"http\S+/v1", terminal.answer(f"{PASSWORD}\n").wait_for("/console/").screen)[0]
        stacks, token = f"{url}/{DEFAULT_PROJECT}/stacks", {"X-Auth-Token": keystone.token("member")}
        body = {"stack_name": "s", "template": hot({"net": res("OS::Neutron::Net")})}
        assert requests.post(stacks, json=body, headers=token).status_code == 201
        eventually(lambda: "IN_PROGRESS" not in requests.get(stacks, headers=token).text)
        assert "CREATE_COMPLETE" in requests.get(stacks, headers=token).text
    finally:
        terminal.process.send_signal(signal.SIGTERM)
    terminal.finish(0)
    assert (keystone.reached, len(keystone.trusts)) == ({("Two", "public")}, 1)


def test_a_worker_asks_at_its_start(stoker, keystone, postgres_url):
    keystone.configure("server", password=None)
    terminal = Terminal(stoker, "worker", "--state", postgres_url, "--region", "Two")
    try:
        terminal.answer(f"{PASSWORD}\n").wait_for("Working on")
    finally:
        terminal.process.send_signal(signal.SIGTERM)
    assert terminal.finish(0).count(PROMPT) == 1


@pytest.mark.parametrize("command", [APPLY, ("serve", "--listen", "127.0.0.1:0")])
def test_a_password_that_breaks_the_settings_is_not_quoted(stoker, keystone, command):
    unused = {"OS_APPLICATION_CREDENTIAL_SECRET": "a{hush}", "OS_PASSWORD": "b{hush}", "STOKER_DEBUG": "1"}
    assert "hush" not in stoker(*command, env=unused, status=2).stderr
    keystone.clouds_yaml.write_text("clouds: {mine: {auth: {password: *hush}}}")
    assert "hush" not in stoker(*command, status=2).stderr


def test_federation_between_keystones_is_refused_by_name(stoker, keystone):
    assert "OS_SERVICE_PROVIDER" in stoker(*APPLY, env={"OS_SERVICE_PROVIDER": "other"}, status=2).stderr


def test_a_server_of_another_region_neither_changes_nor_forgets_a_stack(stoker, keystone):
    made = stoker.json(*APPLY, "--region", "Two")
    keystone.configure("server")
    keystone.reached = set()
    process = stoker.start("serve", "--listen", "127.0.0.1:0", "--region", "One", "--json")
    try:
        url = f"{json.loads(process.stdout.readline())['url']}/v1/{DEFAULT_PROJECT}/stacks/s/{made['id']}"
        token = {"X-Auth-Token": keystone.token("member")}
        update = requests.put(url, json={"template": hot({"other": res("OS::Neutron::Net")})}, headers=token)
        assert (update.status_code, "belongs to the region Two" in update.text) == (400, True)
        requests.delete(url, headers=token)
        eventually(lambda: "IN_PROGRESS" not in requests.get(url, headers=token).text)
    finally:
        process.send_signal(signal.SIGTERM)
        stoker.finish(process, 0)
    assert (stoker.json("show", "s")["resources"], keystone.reached) == (made["resources"], set())
