"""cloud-init's own parser reads each format."""

import gzip
import json
import subprocess
import sys
from base64 import encodebytes
from pathlib import Path

import pytest
import yaml

from tests.boot import user_data
from tests.support import hot, ref, res, server

CLOUD_INIT = Path(__file__).parents[2] / "build/cloud-init/usr/lib/python3/dist-packages"
URL = "https://stoker.example"
SCRIPT = "#!/bin/sh\necho héllo 世界\n"
METADATA = {"AWS::CloudFormation::Init": {"config": {"files": {"/etc/motd": {"content": "grüß"}}}}}
BY_HAND = f"""\
Content-Type: multipart/mixed; boundary="outer"
MIME-Version: 1.0

--outer
Content-Type: text/cloud-config

runcmd: [première]
--outer
Content-Type: text/cloud-config
Merge-Type: list(append)+dict(recurse_array)+str()

runcmd: [second]
--outer
Content-Type: multipart/mixed; boundary="inner"

--inner
Content-Type: text/x-shellscript; charset="utf-8"
Content-Transfer-Encoding: 8bit
Content-Disposition: attachment; filename="début.sh"

{SCRIPT}
--inner--
--outer
Content-Type: application/x-gzip
Content-Transfer-Encoding: base64
Content-Disposition: attachment; filename="packed"

{encodebytes(gzip.compress(b"#!/bin/true", mtime=0)).decode()}
--outer--
"""

pytestmark = pytest.mark.skipif(not CLOUD_INIT.exists(), reason="cloud-init is not there: `make cloud-init` fetches it")


class Disk:
    """What cloud-init has written."""

    def __init__(self, root):
        self.root = root

    def read(self, path):
        return (self.root / path).read_text()

    @property
    def settings(self):
        return yaml.safe_load(self.read("cloud/instance/cloud-config.txt"))

    @property
    def scripts(self):
        return [it.read_text() for it in sorted(self.root.glob("cloud/instance/scripts/*"))]

    @property
    def metadata(self):
        return json.loads(self.read("var/lib/heat-cfntools/cfn-init-data"))


@pytest.fixture
def boot(stack, sandbox, tmp_path):
    def boot(form, given, **others):
        host = server(user_data_format=form, user_data=given) | {"metadata": METADATA}
        stack.stoker.apply(stack.plan(hot({"host": host, **others})), public_url=URL)
        (root := tmp_path / "guest").mkdir()
        command = [sys.executable, "-B", Path(__file__).with_name("read_with_cloud_init.py"), root]
        read = subprocess.run(
            command, input=user_data(stack, sandbox), env={"PYTHONPATH": CLOUD_INIT}, capture_output=True, check=False
        )
        assert (read.returncode, read.stderr.decode()) == (0, ""), "cloud-init only logs a part that it cannot use"
        return Disk(root)

    return boot


@pytest.mark.parametrize("form", ["RAW", "SOFTWARE_CONFIG"])
def test_a_script_is_taken_for_one(boot, form):
    assert boot(form, SCRIPT).scripts == [SCRIPT]


@pytest.mark.parametrize("form", ["RAW", "SOFTWARE_CONFIG"])
def test_the_parts_of_a_multipart_config_arrive_whole(boot, form):
    entries = [{"config": ref("settings")}, {"config": SCRIPT}, {"config": BY_HAND, "type": "multipart"}]
    settings = res("OS::Heat::CloudConfig", cloud_config={"fqdn": "ünï.example"})

    disk = boot(form, ref("all"), settings=settings, all=res("OS::Heat::MultipartMime", parts=entries))

    assert (disk.settings["fqdn"], disk.settings["runcmd"]) == ("ünï.example", ["première", "second"])
    assert sorted(disk.scripts) == [SCRIPT, SCRIPT, "#!/bin/true"]


def test_a_message_that_was_written_by_hand_keeps_its_types_and_headers(boot):
    disk = boot("SOFTWARE_CONFIG", BY_HAND)

    assert disk.settings["runcmd"] == ["première", "second"]
    assert disk.scripts == [SCRIPT, "#!/bin/true"]


def test_the_users_settings_win_over_ours(boot):
    assert boot("SOFTWARE_CONFIG", "#cloud-config\noutput: {all: é}").settings["output"] == {"all": "é"}


def test_the_agent_finds_its_settings_though_there_is_no_user_data(boot):
    found = boot("SOFTWARE_CONFIG", "").metadata

    assert found.pop("os-collect-config")["cfn"]["metadata_url"] == f"{URL}/v1/"
    assert found == {**METADATA, "deployments": []}


def test_the_cfn_tools_find_their_files_and_only_root_can_read_them(boot):
    disk = boot("HEAT_CFNTOOLS", SCRIPT)

    assert (disk.read("var/lib/heat-cfntools/cfn-userdata"), disk.metadata) == (SCRIPT, METADATA)
    assert disk.read("var/lib/heat-cfntools/cfn-metadata-server") == f"{URL}:443"
    assert "cfn_region_endpoint = stoker.example\n" in disk.read("var/lib/heat-cfntools/cfn-boto-cfg")
    assert disk.read("etc/cfn/cfn-credentials").startswith("AWSAccessKeyId=guest")
    assert (disk.root / "etc/cfn/cfn-credentials").stat().st_mode & 0o777 == 0o600
    assert ["cfn-userdata" in script for script in disk.scripts] == [True]


@pytest.mark.parametrize("filename", ["setup.sh", "dir/setup", "x-shellscript.sh"])
def test_a_part_with_a_name_and_no_subtype_is_run(boot, filename):
    parts = res("OS::Heat::MultipartMime", parts=[{"config": SCRIPT, "filename": filename}])
    assert boot("RAW", ref("parts"), parts=parts).scripts == [SCRIPT]
