"""A container holds somebody's data, and a PUT does not say whose."""

import pytest

from stoker import InputError, OperationFailed
from stoker.sandbox import Fault, Sandbox
from tests.support import actions, attr, change, dummy, hot, outputs, res

KEY = "x-account-meta-temp-url-key"


def box(**properties):
    return res("OS::Swift::Container", **properties)


@pytest.fixture
def sandbox(clock):
    cloud = Sandbox(now=clock.now, page_size=2)
    yield cloud
    cloud.close()


@pytest.fixture
def swift(sandbox):
    return lambda method, path, body=None, **headers: sandbox.request(
        "object-store", method, path, body=body, **headers
    )


def test_anothers_container_is_neither_taken_over_nor_deleted(stack, swift):
    template = hot({"box": box(name="a", PurgeOnDelete=True, **{"X-Container-Read": ".r:*"})})
    stack.apply(template)
    swift("DELETE", "/a")
    swift("PUT", "/a")
    swift("PUT", "/a/theirs", "data")
    before = swift("GET", "/a")

    assert stack.check() == {"box": "missing"}
    with pytest.raises(OperationFailed, match="a container named 'a' exists already"):
        stack.heal()
    stack.destroy()

    assert swift("GET", "/a") == before
    assert [swift("DELETE", path).status for path in ("/a", "/a/theirs", "/a")] == [409, 204, 204]


def test_objects_stop_a_delete_until_they_are_to_be_purged(stack, swift):
    stack.apply(hot({"box": box(name="a")}))
    swift("POST", "/a", headers={"X-Versions-Location": "a"})
    for name in ("b", "b", "b", "c/d e", "%C3%A9%3F"):
        swift("PUT", f"/a/{name}", "12")

    assert change(stack.plan(hot({})), "box").disruption == "data-loss"
    with pytest.raises(OperationFailed, match=r"not empty.*PurgeOnDelete"):
        stack.apply(hot({}))
    template = hot({"box": box(name="a", PurgeOnDelete=True)}, outputs=outputs(used=attr("box", "BytesUsed")))

    assert actions(stack.apply(template)) == {"box": "update"}
    assert stack.outputs() == {"used": "10"}


def test_the_accounts_key_is_set_before_urls_need_one_and_is_never_overwritten(stack, swift):
    def template(key, **more):
        keyed = box(**{"X-Account-Meta": {"Temp-URL-Key": key}})
        return hot({"handle": res("OS::Heat::SwiftSignalHandle"), "keyed": keyed, **more})

    stack.apply(template("one"))
    assert swift("HEAD", "/").headers[KEY] == "one"

    with pytest.raises(OperationFailed, match="another temp URL key"):
        stack.apply(template("one", other=box(**{"X-Account-Meta": {"Temp-URL-Key": "two"}})))
    assert swift("HEAD", "/").headers[KEY] == "one"


def test_what_no_header_or_path_can_hold_is_refused(stack):
    resources = {
        "a": box(name="a/b"),
        "b": box(**{"X-Container-Meta": {"a b": "c\nd", "Stoker-Token": 1, "e": []}}),
        "c": res("AWS::S3::Bucket", Tags=[{"Key": "a:b", "Value": ""}]),
        "d": res(
            "OS::Heat::DeployedServer",
            software_config_transport="POLL_TEMP_URL",
            deployment_swift_data={"object": "../a"},
        ),
    }
    with pytest.raises(InputError) as refusal:
        stack.plan(hot(resources))

    assert len(refusal.value.problems) == 7


def test_any_value_may_be_unknown_in_a_plan(stack):
    later, metadata = attr("later", "output"), attr("table", "value")
    polling = {"software_config_transport": "POLL_TEMP_URL"}
    resources = {
        "later": dummy(value="a"),
        "table": res("OS::Heat::Value", value={"yaql": {"expression": "{object => $.data}", "data": later}}),
        "a": box(
            name=later, **{"X-Container-Read": later, "X-Container-Meta": metadata, "X-Account-Meta": {"a": later}}
        ),
        "b": box(**{"X-Account-Meta": metadata}),
        "c": res(
            "AWS::S3::Bucket", Tags=[{"Key": later, "Value": later}], WebsiteConfiguration={"IndexDocument": later}
        ),
        "d": res("OS::Heat::DeployedServer", deployment_swift_data=metadata, **polling),
        "e": res("OS::Heat::DeployedServer", deployment_swift_data={"container": later}, **polling),
    }

    stack.apply(hot(resources))

    assert actions(stack.plan(hot(resources))) == {}


def test_a_user_who_is_no_operator_is_told_so(stack, sandbox):
    sandbox.inject(Fault(service="object-store", method="HEAD", status=403))

    with pytest.raises(OperationFailed, match="operator roles"):
        stack.apply(hot({"box": box()}))


def test_a_replica_that_has_missed_a_delete_does_not_make_the_name_taken(stack, sandbox):
    sandbox.inject(Fault(service="object-store", method="PUT", status=202, lose_reply=True))

    stack.apply(hot({"box": box(name="again")}))

    assert (stack.ids(), stack.check()) == ({"box": "again"}, {})
