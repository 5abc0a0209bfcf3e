"""An administrator who reads for another project gets that project's objects, and no other's."""

import asyncio

import pytest

from stoker.cloud import NETWORKS, Cloud, CloudError, SandboxTransport
from stoker.cloud.on_behalf import OnBehalf
from stoker.sandbox import Sandbox
from stoker.sandbox.identity import ALT_PROJECT


def test_names_and_ids_lead_only_to_what_the_project_may_see(clock):
    sandbox = Sandbox(now=clock.now, admin=True)

    def network(**caller):
        return sandbox.request("network", "POST", "/networks", body={"network": {"name": "net"}}, **caller).body

    admins, theirs = network()["network"]["id"], network(project=ALT_PROJECT)["network"]["id"]

    async def read():
        cloud = Cloud(OnBehalf(SandboxTransport(sandbox, clock), ALT_PROJECT, "owner", set()), clock)
        assert await cloud.resolve("neutron.network", "net") == theirs
        assert (await cloud.look(NETWORKS, theirs))["id"] == theirs
        with pytest.raises(CloudError, match="belongs to another project"):
            await cloud.look(NETWORKS, admins)
        with pytest.raises(CloudError, match="Swift is not read for another project"):
            await cloud.get("object-store", "/container")

    asyncio.run(read())
