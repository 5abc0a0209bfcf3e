"""The worst that changing each parameter would do."""

from tests.support import group, hot, param, server, volume

PARAMETERS = {
    "image": {"type": "string", "default": "cirros"},
    "flavor": {"type": "string", "default": "m1.tiny"},
    "count": {"type": "number", "default": 2},
    "gigabytes": {"type": "number", "default": 2},
    "label": {"type": "string", "default": "a", "hidden": True},
    "fixed": {"type": "string", "default": "a", "immutable": True},
    "unused": {"type": "json", "default": {}},
    "has_disk": {"type": "boolean", "default": True},
    "tier": {"type": "string", "default": "gold", "constraints": [{"allowed_values": ["gold", "tin"]}]},
    "mode": {"type": "string", "default": "on"},
}
RESOURCES = {
    "hosts": group(param("count"), server(image=param("image"), flavor=param("flavor"))),
    "disk": {**volume(size=param("gigabytes"), description=param("label")), "condition": param("has_disk")},
    "spare": {**volume(), "condition": {"equals": [param("tier"), "gold"]}},
    "optional": {**volume(), "condition": {"equals": [param("mode"), "on"]}},
}


def test_each_parameter_gets_its_worst_case_and_nothing_is_written(stack, cloud):
    stack.apply(hot(RESOURCES, parameters=PARAMETERS))
    stack.mark("hosts/0")  # The next apply replaces it anyway, which is no parameter's doing.
    writes = cloud.writes()

    impacts = {it.name: it for it in stack.stoker.impact(stack.name)}

    assert {name: (it.disruption, it.paths) for name, it in impacts.items()} == {
        "image": ("data-loss", ["hosts/0", "hosts/1"]),
        "flavor": ("restart", ["hosts/0", "hosts/1"]),
        "count": ("data-loss", ["hosts/1"]),
        "gigabytes": ("none", ["disk"]),
        "label": ("none", ["disk"]),
        "fixed": ("none", []),
        "unused": ("none", []),
        "has_disk": ("data-loss", ["disk"]),
        "tier": ("data-loss", ["spare"]),
        "mode": ("data-loss", ["optional"]),
    }
    assert {it.when: it.disruption for it in impacts["count"].effects} == {"raised": "none", "lowered": "data-loss"}
    assert [it.when for it in impacts["gigabytes"].effects if it.refusal] == ["lowered"]
    assert cloud.writes() == writes
