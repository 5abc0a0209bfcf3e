"""What the lab lacks, or is too slow to show."""

from urllib.parse import urlsplit

import pytest

from stoker.sandbox import ADMIN_PROJECT


@pytest.mark.parametrize(
    ("group", "hosts", "failed"),
    [
        ({"policy": "affinity"}, 1, 0),
        ({"policy": "soft-affinity"}, 1, 0),
        ({"policy": "soft-anti-affinity"}, 3, 0),
        ({"policy": "anti-affinity"}, 3, 4),
        ({"policy": "anti-affinity", "rules": {"max_server_per_host": 2}}, 3, 1),
    ],
)
def test_seven_servers_are_placed_by_their_groups_policy(bench, group, hosts, failed):
    body = {"server_group": {"name": "group", **group}}
    made = bench.ask("compute", "POST", "/os-server-groups", body=body, version="2.64").body["server_group"]
    for _ in range(7):
        bench.server({"group": made["id"]})
    assert bench.statuses("server").count("ERROR") == failed
    assert len({each.document["hostId"] for each in bench.made("server")} - {""}) == hosts
    bench.sandbox.delete(bench.made("server")[0].id)
    bench.server({"group": made["id"]})
    assert bench.statuses("server")[-1] == "ACTIVE"


@pytest.mark.parametrize("bench", [{"page_size": 2}], indirect=True)
@pytest.mark.parametrize(("service", "kind"), [("compute", "server"), ("network", "port"), ("block-storage", "volume")])
def test_following_the_links_gives_every_object_once(bench, service, kind):
    made = [getattr(bench, kind)(name="paged").body[kind]["id"] for _ in range(5)]
    pages, query = [], "name=paged"
    while query:
        page = bench.ask(service, "GET", f"/{kind}s?{query}").body
        pages.append([each["id"] for each in page[f"{kind}s"]])
        query = next((urlsplit(link["href"]).query for link in page.get(f"{kind}s_links", ())), None)
    assert [len(page) for page in pages] == [2, 2, 1]
    assert sorted(id_ for page in pages for id_ in page) == sorted(made)


def test_a_freed_address_does_not_come_straight_back(bench):
    first = bench.port().body["port"]
    bench.sandbox.delete(first["id"])
    assert bench.port().body["port"]["fixed_ips"] != first["fixed_ips"]


def test_a_retyped_volume_can_be_shared_by_two_servers(bench):
    shared = {"volume_type": {"name": "shared", "extra_specs": {"multiattach": "<is> True"}}}
    assert bench.ask("block-storage", "POST", "/types", body=shared).status == 403
    bench.ask("block-storage", "POST", "/types", body=shared, project=ADMIN_PROJECT)
    volume, servers = bench.volume().body["volume"]["id"], [bench.running(), bench.running()]
    bench.ask("block-storage", "POST", f"/volumes/{volume}/action", body={"os-retype": {"new_type": "shared"}})
    bench.now += 1
    assert [bench.attach(server, volume).status for server in servers] == [200, 200]
    bench.ask("compute", "DELETE", servers[0])
    assert bench.statuses("volume") == ["in-use"]
    assert [f"/servers/{each['server_id']}" for each in bench.made("volume")[0].document["attachments"]] == servers[1:]


def test_a_backup_outlives_its_volume_and_restores_into_one_large_enough(bench):
    source, small = (bench.volume(size=size).body["volume"]["id"] for size in (2, 1))
    bench.now += 1
    backup = bench.ask("block-storage", "POST", "/backups", body={"backup": {"volume_id": source}}).body["backup"]["id"]
    assert bench.statuses("backup") == ["available"]
    bench.sandbox.delete(source)
    path = f"/backups/{backup}/restore"
    assert bench.ask("block-storage", "POST", path, body={"restore": {"volume_id": small}}).status == 400
    assert bench.ask("block-storage", "POST", path, body={"restore": {}}).status == 202
    assert bench.statuses("volume") == ["available", "available"]
    assert bench.made("volume")[1].document["size"] == 2


def test_an_attached_volume_is_backed_up_by_force_and_restored_only_once_it_is_detached(bench):
    volume, server = bench.volume(metadata={"age": "old"}).body["volume"]["id"], bench.running()
    bench.attach(server, volume)
    bench.now += 1

    def back_up(force):
        return bench.ask("block-storage", "POST", "/backups", body={"backup": {"volume_id": volume, "force": force}})

    assert back_up(False).status == 400
    path, restore = f"/backups/{back_up(True).body['backup']['id']}/restore", {"restore": {"volume_id": volume}}
    assert bench.statuses("volume", after=0) + bench.statuses("volume") == ["backing-up", "in-use"]
    assert bench.ask("block-storage", "POST", path, body=restore).status == 400

    bench.ask("block-storage", "PUT", f"/volumes/{volume}/metadata", body={"metadata": {"new": "key"}})
    bench.ask("compute", "DELETE", f"{server}/os-volume_attachments/{volume}")
    assert bench.act(server, "rebuild", {"imageRef": bench.seeded["cirros"]}).status == 400
    bench.now += 1
    assert bench.ask("block-storage", "POST", path, body=restore).status == 202
    assert bench.statuses("backup", after=0) + bench.statuses("backup") == ["restoring", "available"]
    assert bench.made("volume")[0].document["metadata"] == {"age": "old"}


def test_a_server_boots_from_the_image_of_another(bench):
    image = bench.act(bench.running(), "createImage", {"name": "copy"}).body["image_id"]
    bench.now += 1
    bench.server(imageRef=image)
    assert bench.statuses("server") + bench.statuses("image") == ["ACTIVE", "ACTIVE", "active"]


def test_a_server_has_a_vnc_console(bench):
    body = {"remote_console": {"protocol": "vnc", "type": "novnc"}}
    reply = bench.ask("compute", "POST", f"{bench.running()}/remote-consoles", body=body, version="2.8")
    assert reply.body["remote_console"]["url"].startswith("http://")


def test_a_refused_request_is_undone_whole(bench):
    fixed_ips = [{"ip_address": "10.0.0.9"}]
    assert bench.port(fixed_ips=[*fixed_ips, {"ip_address": "10.0.0.1"}]).status == 409
    assert bench.port(fixed_ips=fixed_ips).status == 201
