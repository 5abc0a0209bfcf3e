"""`import --retire` leaves nothing in Heat and touches no object, with abandon and without."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from heatclient import exc

from stoker import InputError, OperationFailed, Source
from tests.api import driver
from tests.heat import WithHeat, heat_client
from tests.keystone import Keystone
from tests.support import actions, attr, dummy, group, hot, outputs, param, port, ref, res, server, volume

lab = pytest.mark.lab
only_abandon = pytest.mark.parametrize("abandon", [True], indirect=True, ids=["abandon"])
only_retain = pytest.mark.parametrize("abandon", [False], indirect=True, ids=["retain"])

LAB = Path(__file__).parents[2] / "tools/lab/lab"
KINDS = {"OS::Neutron::Port": "port", "OS::Nova::Server": "server", "OS::Cinder::Volume": "volume"}
SMALL = hot({"top": port(), "ports": group(2, res("unit.yaml"))}), {"unit.yaml": hot({"nic": port()})}


@pytest.fixture(scope="module", params=[True, False], ids=["abandon", "retain"])
def abandon(request):
    """Whether Heat allows it. The lab's does, so its engine is restarted without, and put back afterwards."""
    if request.param or request.config.getoption("--cloud") == "sandbox":
        yield request.param
        return
    subprocess.run([LAB, "restart", "heat-engine"], env=os.environ | {"LAB_HEAT_NO_ABANDON": "1"}, check=True)
    try:
        yield False
    finally:
        subprocess.run([LAB, "restart", "heat-engine"], check=True)


@pytest.fixture
def sandbox(clock):
    with closing(WithHeat(now=clock.now)) as cloud:
        yield cloud


@pytest.fixture
def theirs(cloud_name, sandbox, clock, tmp_path, stack, abandon):
    with heat_client(cloud_name, sandbox, clock, tmp_path, abandon=abandon) as heat:
        yield (made := driver.Stack(heat, stack.name))
        if any(it.id == made.id for it in heat.stacks.list()):
            made.delete()


def take(stack, *, retire=True, **parameters):
    return stack.stoker.import_from_heat(stack.name, stack.name, Source(parameters=parameters), retire=retire)


def public_key():
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def left_in_heat(theirs):
    return [it.stack_name for it in theirs.heat.stacks.list(show_nested=True) if it.stack_name.startswith(theirs.name)]


def objects(theirs, cloud):
    """A function that shows the stack's objects as they then are, with their revisions and times."""
    held = [
        (KINDS[it.resource_type], it.physical_resource_id)
        for it in theirs.resources().values()
        if it.resource_type in KINDS
    ]
    return lambda: [cloud.get(kind, physical_id) for kind, physical_id in held]


def assert_refused(stack, theirs, cloud, match):
    """Nothing is touched: no object, no stack in Heat, and not the state."""
    look = objects(theirs, cloud)
    before = look(), len(theirs.events()), stack.stoker.stacks()
    with pytest.raises(InputError, match=match):
        take(stack)
    assert (look(), len(theirs.events()), stack.stoker.stacks()) == before


@lab
def test_nothing_stays_in_heat_and_no_object_is_touched(stack, theirs, cloud):
    hidden = {"pass": {"type": "string", "hidden": True}}
    unit = hot(
        {
            "key": res("OS::Nova::KeyPair", name=stack.name, public_key=public_key()),
            "word": res("OS::Heat::RandomString"),
            "init": res("OS::Heat::CloudConfig", cloud_config={"password": param("pass")}),
            "host": server(
                networks=[{"subnet": "private-subnet"}],  # Heat makes a port for it.
                key_name=ref("key"),
                user_data=ref("init"),
                user_data_format="RAW",
                metadata={"word": attr("word", "value")},
            ),
            "disks": group(1, volume()),
            "plug": res("OS::Cinder::VolumeAttachment", instance_uuid=ref("host"), volume_id=attr("disks", "refs", 0)),
        },
        parameters=hidden,
        outputs=outputs(word=attr("word", "value")),
    )
    resources = {
        "unit": res("unit.yaml", **{"pass": param("pass")}),
        "nic": port(),
        "reader": port(name=attr("nic", "mac_address")),
        "kept": {**group(1, port()), "deletion_policy": "Retain"},
        "scalable": res("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=port()),
    }
    template = hot(resources, parameters=hidden, outputs=outputs(word=attr("unit", "word")))
    theirs.create(template, {"unit.yaml": unit}, parameters={"pass": "hush"})
    ids, secrets, look, writes = theirs.ids(), theirs.outputs(), objects(theirs, cloud), cloud.writes()
    before = look(), cloud.list("port", device_id=ids["unit/host"]), cloud.get("keypair", stack.name)

    assert take(stack, **{"pass": "hush"}) == ()

    assert left_in_heat(theirs) == []
    with pytest.raises(exc.HTTPNotFound):
        theirs.heat.software_configs.get(ids["unit/init"])
    assert (look(), cloud.list("port", device_id=ids["unit/host"]), cloud.get("keypair", stack.name)) == before
    assert (cloud.writes(), stack.outputs(), stack.check(), actions(stack.plan())) == (writes, secrets, {}, {})
    assert take(stack, **{"pass": "hush"}) == ()
    stack.apply(hot({**resources, "kept": group(1, port())}, parameters=hidden), {"unit.yaml": unit}, {"pass": "hush"})
    stack.heal("unit/host")  # Its user data needs nothing of Heat's.
    stack.destroy()
    assert cloud.get("port", before[1][0]["id"]) is None


@lab
def test_deployments_and_their_configs_go_from_heat_and_run_no_more(stack, theirs, cloud):
    resources = {
        "web": server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_SERVER_HEAT"),
        "config": res("OS::Heat::SoftwareConfig", config="true"),
        "job": res(
            "OS::Heat::SoftwareDeployment",
            server=ref("web"),
            config=ref("config"),
            signal_transport="NO_SIGNAL",
            actions=["CREATE", "DELETE"],
        ),
        "handle": res("OS::Heat::WaitConditionHandle"),
    }
    ids = theirs.create(hot(resources)).ids()
    derived, look = theirs.heat.software_deployments.get(ids["job"]).config_id, objects(theirs, cloud)
    before = look()

    take(stack)

    assert (left_in_heat(theirs), look(), theirs.heat.software_deployments.list(server_id=ids["web"])) == (
        [],
        before,
        [],
    )
    for config in (ids["config"], derived):
        with pytest.raises(exc.HTTPNotFound):
            theirs.heat.software_configs.get(config)


@lab
def test_a_stack_that_was_imported_earlier_is_retired(stack, theirs, cloud):
    look = objects(theirs.create(*SMALL), cloud)
    before = look()
    take(stack, retire=False)
    assert len(left_in_heat(theirs)) == 4

    take(stack)

    assert (left_in_heat(theirs), look(), stack.check()) == ([], before, {})


def test_the_command_that_an_import_advises_retires_the_stack(theirs, sandbox, tmp_path):
    def run(*words):
        variables = os.environ | {"OS_CLIENT_CONFIG_FILE": str(keystone.clouds_yaml)}
        done = subprocess.run([sys.executable, "-m", "stoker", *words, "--json"], env=variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    theirs.create(*SMALL)
    with closing(Keystone(sandbox, tmp_path)) as keystone:
        keystone.write_clouds(orchestration_endpoint_override=sandbox.heat)
        aim = "--cloud", "member", "--state", str(tmp_path / "own.db")
        imported = run("import", "shop", "--from-heat", theirs.name, *aim)
        assert (imported["retired"], len(left_in_heat(theirs))) == (False, 4)

        retired = run(*shlex.split(imported["advice"][-1].partition(": stoker ")[2]))

        assert (retired["retired"], retired["resources"], left_in_heat(theirs)) == (True, imported["resources"], [])
        run("destroy", "shop", "--yes", *aim)


@lab
def test_nested_stacks_that_outlived_their_root_are_retired(stack, theirs, cloud, cloud_name, abandon):
    if cloud_name == "sandbox":
        pytest.skip("only Heat leaves nested stacks behind")
    look = objects(theirs.create(*SMALL), cloud)
    before = look()
    take(stack, retire=False)
    if abandon:
        theirs.heat.stacks.abandon(theirs.address)
        theirs.wait("DELETE_COMPLETE")
    else:
        retained = {name: {**it, "deletion_policy": "Retain"} for name, it in SMALL[0]["resources"].items()}
        theirs.update(hot(retained), SMALL[1]).delete()
    driver.eventually(lambda: theirs.name not in left_in_heat(theirs))
    assert len(left_in_heat(theirs)) == 3

    take(stack)

    assert (left_in_heat(theirs), look()) == ([], before)


@pytest.mark.parametrize("writes", range(4))
def test_a_retirement_that_is_cut_short_goes_on_when_it_is_run_again(stack, theirs, cloud, sandbox, writes):
    look, sent = objects(theirs.create(*SMALL), cloud), count()
    before = look(), cloud.writes()
    sandbox.refuses = lambda method, _: 500 if method != "GET" and next(sent) >= writes else None
    with pytest.raises(OperationFailed, match="is imported, but Heat's stack is not wholly retired"):
        take(stack)
    assert theirs.name in left_in_heat(theirs)
    del sandbox.refuses

    take(stack)

    assert (left_in_heat(theirs), (look(), cloud.writes())) == ([], before)


@only_abandon
@pytest.mark.parametrize("forbidden", ["/abandon", "/export"])
def test_a_policy_that_forbids_abandon_leads_to_the_update(stack, theirs, cloud, sandbox, forbidden):
    look = objects(theirs.create(*SMALL), cloud)
    before = look()
    sandbox.refuses = lambda _, path: 403 if path.endswith(forbidden) else None
    take(stack)
    assert (left_in_heat(theirs), look()) == ([], before)
    assert "PATCH" in dict(sandbox.heat_writes)


@lab
def test_a_stack_with_a_snapshot_is_refused(stack, theirs, cloud):
    theirs.create(hot({"nic": port()})).heat.stacks.snapshot(theirs.address, "before-the-upgrade")
    driver.eventually(lambda: theirs.status() == "SNAPSHOT_COMPLETE")
    assert_refused(stack, theirs, cloud, r"would delete the images and backups .* before-the-upgrade")


def test_a_stack_with_a_delete_hook_is_refused(stack, theirs, cloud):
    theirs.create(*SMALL)
    take(stack, retire=False)
    theirs.update(*SMALL, environment={"resource_registry": {"resources": {"top": {"hooks": "pre-delete"}}}})
    try:
        assert_refused(stack, theirs, cloud, "top has a pre-delete hook")
    finally:
        theirs.update(*SMALL)


@lab
def test_what_heat_has_made_since_the_import_is_not_forgotten(stack, stoker, theirs, cloud):
    theirs.create(hot({"ports": group(1, port())}))
    take(stack, retire=False)
    theirs.update(hot({"ports": group(2, port())}))
    assert_refused(stack, theirs, cloud, "Heat has made ports/1 since the import")

    stoker.forget(stack.name)  # The manual's way to start afresh.
    take(stack)
    assert (left_in_heat(theirs), len(stack.ids()), stack.check()) == ([], 3, {})


def test_what_stoker_has_replaced_since_the_import_forbids_only_the_update(stack, theirs, cloud, abandon):
    theirs.create(*SMALL)
    take(stack, retire=False)
    stack.heal("ports/0/nic")
    if abandon:
        take(stack)
        assert (left_in_heat(theirs), stack.check()) == ([], {})
    else:
        assert_refused(stack, theirs, cloud, "ports/0/nic is no longer the same")


@only_abandon
def test_only_the_stack_that_was_imported_is_retired(stack, theirs, cloud):
    theirs.create(*SMALL)
    stack.apply(hot({"mine": dummy()}))
    assert_refused(stack, theirs, cloud, "was not imported from")
    with pytest.raises(InputError, match="was not imported from"):
        stack.stoker.import_from_heat(stack.name, "mistyped", retire=True)


def test_a_server_on_the_same_state_is_not_taken_for_heat(stack, theirs, sandbox, clock, tmp_path, abandon):
    theirs.create(*SMALL)
    take(stack)
    ids = stack.ids()
    own_server = heat_client("sandbox", sandbox, clock, tmp_path, abandon=abandon, state="state.db")
    with own_server, pytest.raises(InputError, match="a Stoker server on this same state"):
        take(stack)
    assert stack.ids() == ids


def test_it_says_so_if_heats_stack_was_deleted_with_its_objects(stack, theirs):
    theirs.create(hot({"nic": port()}))
    take(stack, retire=False)
    theirs.delete()
    assert [it.message for it in take(stack)] == ["nic is missing"]


@lab
@only_retain
@pytest.mark.parametrize(
    ("resource", "reason"),
    [
        (group(1, port(replacement_policy="REPLACE_ALWAYS")), "it/0 has the replacement_policy REPLACE_ALWAYS"),
        (res("OS::Heat::UpdateWaitConditionHandle"), "it is replaced by every update"),
    ],
    ids=["port", "handle"],
)
def test_no_update_where_any_update_replaces_something(stack, theirs, cloud, resource, reason):
    theirs.create(hot({"it": resource}))
    assert_refused(stack, theirs, cloud, reason)


@only_retain
def test_no_update_that_would_run_a_deployment_again(stack, theirs, cloud):
    job = res("OS::Heat::SoftwareDeployment", server=ref("web"), config=ref("config"), signal_transport="NO_SIGNAL")
    web = server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_SERVER_HEAT")
    theirs.create(hot({"web": web, "config": res("OS::Heat::SoftwareConfig", config="true"), "job": job}))
    assert_refused(stack, theirs, cloud, "job would run again")


@lab
def test_a_failed_resource_forbids_only_the_update(stack, theirs, cloud, abandon):
    theirs.create(*SMALL).mark("ports/1/nic")
    if abandon:
        take(stack)
        assert (left_in_heat(theirs), stack.check()) == ([], {})
    else:
        assert_refused(stack, theirs, cloud, r"(?s)ports/1/nic is CHECK_FAILED.*abandon is switched off")


@lab
def test_a_scaled_group_forbids_only_the_update(stack, theirs, cloud, abandon):
    policy = {"auto_scaling_group_id": ref("g"), "adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    scalable = res("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, desired_capacity=1, resource=port())
    theirs.create(hot({"g": scalable, "up": res("OS::Heat::ScalingPolicy", **policy)})).signal("up", {})
    driver.eventually(lambda: any(it.resource_status == "SIGNAL_COMPLETE" for it in theirs.events()))
    driver.eventually(lambda: theirs.nested("g").status() == "UPDATE_COMPLETE")
    if abandon:
        take(stack)
        assert (left_in_heat(theirs), len(stack.ids()), stack.check()) == ([], 4, {})
    else:
        assert_refused(stack, theirs, cloud, "g was scaled to 2")


@lab
@only_retain
@pytest.mark.parametrize("imported", [False, True])
def test_no_update_if_an_attribute_has_changed_under_its_reader(stack, theirs, cloud, imported):
    reader = res("OS::Heat::RandomString", salt=attr("nic", "fixed_ips", 0, "ip_address"))
    resources = {
        "net": res("OS::Neutron::Net"),
        "subnet": res("OS::Neutron::Subnet", network=ref("net"), cidr="10.78.0.0/24"),
        "nic": {**port(network=ref("net")), "depends_on": "subnet"},
    }
    ids = theirs.create(hot({**resources, "reader": reader})).ids()
    if imported:
        take(stack, retire=False)
    taken = cloud.get("port", ids["nic"])["fixed_ips"][0]["ip_address"]
    cloud.update("port", ids["nic"], fixed_ips=[{"ip_address": "10.78.0.8" if taken == "10.78.0.9" else "10.78.0.9"}])
    assert_refused(stack, theirs, cloud, "reader would get another salt")


@lab
@only_retain
def test_no_update_that_would_undo_one_of_a_nested_stack(stack, theirs, cloud):
    unit = hot({"it": dummy(value=param("word"))}, parameters={"word": {"type": "string", "default": "old"}})
    theirs.create(hot({"unit": res("unit.yaml")}), {"unit.yaml": unit})
    theirs.nested("unit").update(parameters={"word": "new"})
    driver.eventually(lambda: theirs.status().endswith("COMPLETE"))
    assert_refused(stack, theirs, cloud, "unit/it would get another value")
