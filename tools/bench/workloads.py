"""The workloads, each as Heat templates and as OpenTofu modules. `nested:40` names one and its size."""

from typing import Any

Files = dict[str, dict[str, Any]]

TOP = "top.yaml"
TEST = "OS::Heat::TestResource"


def templates(workload: str) -> Files:
    shape, size = _parts(workload)
    if shape == "flat":
        return {TOP: template({f"r{n}": resource(TEST, value=str(n)) for n in range(size)})}
    if shape == "chain":
        links = {f"r{n}": resource(TEST, value={"get_attr": [f"r{n - 1}", "output"]}) for n in range(1, size)}
        return {TOP: template({"r0": resource(TEST), **links})}
    if shape == "rules":
        return {TOP: template({"group": resource("OS::Neutron::SecurityGroup", rules=rules(size))})}
    if shape == "nested":
        readers = {f"r{n}": resource(TEST, value={"get_attr": ["key", "value"]}) for n in range(4)}
        unit = {"key": resource("OS::Heat::RandomString"), **readers}
    else:
        nics = [{"port": {"get_resource": "nic"}}]
        unit = {
            "nic": resource("OS::Neutron::Port", network="private"),
            "host": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=nics),
        }
    return {TOP: template({"units": group(size, resource("unit.yaml"))}), "unit.yaml": template(unit)}


def modules(workload: str) -> Files:
    """Of `flat` and `nested`, from OpenTofu's built-in `terraform_data`."""
    shape, size = _parts(workload)
    if shape == "flat":
        return {"main.tf.json": _module({f"r{n}": str(n) for n in range(size)})}
    unit = _module({"key": "x", **{f"r{n}": "${terraform_data.key.id}" for n in range(4)}})
    return {"main.tf.json": _units(size), "unit/main.tf.json": unit}


def server_modules(size: int, network: str, image: str, flavor: str) -> Files:
    """`servers`, for OpenTofu's OpenStack provider. It is given ids, so that it looks nothing up."""
    source = {"source": "registry.terraform.io/hashicorp/openstack"}
    provider = {"terraform": {"required_providers": {"openstack": source}}}
    nic = {"port": "${openstack_networking_port_v2.nic.id}"}
    unit = {
        "openstack_networking_port_v2": {"nic": {"network_id": network}},
        "openstack_compute_instance_v2": {
            "host": {"name": "bench", "image_id": image, "flavor_id": flavor, "network": nic}
        },
    }
    return {"main.tf.json": provider | _units(size), "unit/main.tf.json": provider | {"resource": unit}}


def rules(count: int) -> list[dict[str, Any]]:
    ports = range(1000, 1000 + count)
    return [{"direction": "ingress", "protocol": "tcp", "port_range_min": it, "port_range_max": it} for it in ports]


def _units(size: int) -> dict[str, Any]:
    return {"module": {"units": {"source": "./unit", "count": size}}}


def _parts(workload: str) -> tuple[str, int]:
    shape, _, size = workload.partition(":")
    return shape, int(size)


def template(resources: dict[str, Any], **sections: Any) -> dict[str, Any]:
    return {"heat_template_version": "2021-04-16", "resources": resources, **sections}


def resource(kind: str, **properties: Any) -> dict[str, Any]:
    return {"type": kind, "properties": properties}


def group(size: int, member: dict[str, Any]) -> dict[str, Any]:
    return resource("OS::Heat::ResourceGroup", count=size, resource_def=member)


def _module(inputs: dict[str, str]) -> dict[str, Any]:
    return {"resource": {"terraform_data": {name: {"input": value} for name, value in inputs.items()}}}
