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
    return {"main.tf.json": {"module": {"units": {"source": "./unit", "count": size}}}, "unit/main.tf.json": unit}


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
