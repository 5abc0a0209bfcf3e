"""A tree across the lab's two regions. It needs `lab up regiontwo`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import openstack
import pytest
import yaml

from stoker import Stoker
from tests.regions.trees import TWO, far
from tests.support import Stack, actions, group, hot, port, ref, res

PORTS = 6


@pytest.mark.lab
def test_it_is_created_killed_resumed_healed_and_destroyed(cloud_name, tmp_path, monkeypatch):
    if cloud_name == "sandbox":
        pytest.skip("only for the lab")
    settings = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"][cloud_name]
    settings |= {"interface": ["public", "admin"], "regions": [settings.pop("region_name"), TWO]}
    (clouds := tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"both": settings}}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(clouds))
    one, two = (openstack.connect("both", region_name=region) for region in settings["regions"])
    if not two.session.auth.get_access(two.session).service_catalog.get_urls(interface="admin", region_name=TWO):
        pytest.skip("the lab's second region is not running")

    with Stoker("both", tmp_path / "state.db") as stoker:
        stack = Stack(stoker, tmp_path / "templates")
        name = stack.name
        site = {
            "net": res("OS::Neutron::Net", name=name),
            "sub": res("OS::Neutron::Subnet", network=name, name=name, cidr="10.9.0.0/24"),
            "nics": group(PORTS, port(network=ref("net"), name=name, fixed_ips=[{"subnet": name}])),
        }
        stack.source(hot({**site, "far": far(site)}))

        def count(cloud):
            return [
                len(list(kind(name=name)))
                for kind in (cloud.network.networks, cloud.network.subnets, cloud.network.ports)
            ]

        words = ["apply", name, "-t", stack.folder / "top.yaml", "--yes", "--cloud", "both"]
        with subprocess.Popen([sys.executable, "-m", "stoker", *words, "--state", tmp_path / "state.db"]) as command:
            while command.poll() is None and not list(two.network.ports(name=name)):
                time.sleep(0.05)
            command.kill()
        try:
            assert stack.show().status != "CREATE_COMPLETE"
            stack.apply()
            assert count(one) == count(two) == [1, 1, PORTS]

            two.network.delete_port(stack.ids()["far/nics/0"], ignore_missing=False)
            assert stack.check() == {"far/nics/0": "missing"}
            assert actions(stack.heal()) == {"far/nics/0": "create"}
            assert count(one) == count(two) == [1, 1, PORTS]
        finally:
            stack.destroy()
        assert count(one) == count(two) == [0, 0, 0]
