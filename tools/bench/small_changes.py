"""The same small job beside a small and a large tree, or crowd of stacks. Each figure is large over small."""

import secrets
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from stoker import Source, Stoker
from tools.bench import sandbox
from tools.bench.timing import Figure, Seconds, timed
from tools.bench.workloads import TEST, TOP, Files, group, resource, template, templates

_TEXT = {"type": "string", "default": "a"}


def change() -> Iterator[Figure]:
    """What follows the change, and not the tree."""
    for measure, small, large, most in _MEASURES:
        before, after = measure(small), measure(large)
        work = f"{small:,} to {large:,}"
        yield from (Figure("change", work, step, after[step], before[step], at_most=most) for step in after)


def _medians(steps: dict[str, Callable[[int], object]], turns: int = 9) -> Seconds:
    def once(step: Callable[[int], object], turn: int) -> float:
        return timed({"": lambda: step(turn)})[""]

    return {name: median(once(step, turn) for turn in range(turns)) for name, step in steps.items()}


def _tree(size: int) -> Files:
    """`size` resources in nested stacks, and a few beside them."""
    files = templates(f"nested:{size // 5}")
    scaled = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=99, resource=resource("unit.yaml"))
    adds_one = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    files[TOP]["parameters"] = {"text": _TEXT}
    files[TOP]["resources"] |= {
        "few": group(1, resource("unit.yaml")),
        "reader": resource(TEST, value={"get_param": "text"}),
        "scaled": scaled,
        "policy": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id={"get_resource": "scaled"}, **adds_one),
    }
    return files


def _by_the_api(size: int) -> Seconds:
    files = _tree(size)
    files[TOP]["resources"]["handle"] = resource("OS::Heat::WaitConditionHandle")
    with sandbox.server() as heat:
        root = heat.create(files)
        units = [heat.nested(root, f"units/{number}") for number in range(9)]
        handle, policy = (
            heat("GET", f"{root}/resources/{it}")["resource"]["attributes"] for it in ("handle", "policy")
        )
        webhook, scaled = urlsplit(policy["alarm_url"]), heat.nested(root, "scaled")
        signal = urlsplit(handle["endpoint"]).path

        def look(view: str) -> None:
            heat("GET", f"/stoker/v1/stacks/{root.partition('/')[2]}{view}")

        def update(stack: str, body: dict[str, Any]) -> None:
            heat("PATCH", stack, body)
            heat.wait(stack)

        def mark(turn: int, leaf: str = "r0") -> None:
            heat("PATCH", f"{units[turn]}/resources/{leaf}", {"mark_unhealthy": True})

        def scale(_: int) -> None:
            heat("POST", f"{webhook.path}?{webhook.query}", {})
            heat.wait(scaled)

        return _medians(
            {
                "API: mark and heal": lambda turn: (mark(turn), update(units[turn], {})),
                "API: a parameter": lambda turn: update(root, {"parameters": {"text": str(turn)}}),
                "API: a signal": lambda _: heat("POST", signal, {}, X_Auth_Token=handle["token"]),
                "API: a webhook": scale,
                "API: a mark": lambda turn: mark(turn, "r1"),
                "console: whole tree": lambda _: look("/tree"),
                "console: the news": lambda _: look(f"/news?after={2**40}"),
                "console: a resource": lambda turn: look(f"/resource?path=units/{turn}/r0"),
                "console: the timeline": lambda _: look("/timeline"),
                "API: a nested list": lambda turn: heat("GET", f"{units[turn]}/resources"),
            }
        )


def _by_the_command(size: int) -> Seconds:
    files = _tree(size)
    del files[TOP]["resources"]["policy"]
    with sandbox.command(files) as stoker:
        stoker.create()
        steps: dict[str, Callable[[int], object]] = {
            "command: scale": lambda turn: stoker("scale", "few", str(turn + 2), "--yes"),
            "command: a parameter": lambda turn: stoker("apply", "--parameter", f"text={turn}", "--yes"),
            "command: mark": lambda turn: stoker("mark", f"units/{turn}/r0"),
            "command: move": lambda turn: stoker("move", f"units/{turn}/r1", f"units/{turn}/moved"),
        }
        return _medians(steps, 5)


def _page_of_stacks(count: int) -> Seconds:
    with sandbox.server() as heat:
        for stack in [heat.begin(f"s{number}", {TOP: template({})}) for number in range(count)]:
            heat.wait(stack)
        return _medians({"a page of stacks": lambda _: heat("GET", "?limit=20")}, 31)


def _page_of_failures(updates: int) -> Seconds:
    readers = {f"r{number}": resource(TEST, value={"get_param": "text"}) for number in range(100)}
    with sandbox.server() as heat:
        stack = heat.create({TOP: template(readers, parameters={"text": _TEXT})})
        for number in range(updates):
            heat("PATCH", stack, {"parameters": {"text": str(number)}})
            heat.wait(stack)
        return _medians(
            {"a page of failures": lambda _: heat("GET", f"{stack}/events?resource_status=FAILED&limit=20")}, 31
        )


def _history(operations: int) -> Seconds:
    files = {TOP: template({"reader": resource(TEST, value={"get_param": "text"})}, parameters={"text": _TEXT})}
    with sandbox.command(files) as command, Stoker("sandbox", command.folder / "state.db") as stoker:
        for number in range(operations):
            stoker.apply(stoker.plan("bench", Source(command.folder / TOP, parameters={"text": str(number)})))
        steps = {"command: history": lambda _: command("history"), "Python: history": lambda _: stoker.history("bench")}
        return _medians(steps, 15)


def _server(**properties: Any) -> dict[str, Any]:
    return resource(
        "OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "public"}], **properties
    )


def _deployments(count: int) -> Seconds:
    ends = {"server": {"get_resource": "host"}, "config": {"get_resource": "config"}}
    resources = {
        "host": _server(user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_TEMP_URL"),
        "config": resource("OS::Heat::SoftwareConfig", group="script", config="true"),
        "jobs": group(count, resource("OS::Heat::SoftwareDeployment", signal_transport="NO_SIGNAL", **ends)),
    }
    with sandbox.command({TOP: template(resources)}) as stoker:
        return timed({"deployments by Swift": stoker.create})


def _state_size(step: str, files: Files) -> Seconds:
    with sandbox.command(files) as stoker:
        stoker.create()
        return {step: stoker.state_size()}


def _picking_members(count: int) -> Seconds:
    parameters = {"ids": {"type": "comma_delimited_list"}, "index": {"type": "number"}}
    picker = template(
        {"own": resource(TEST, value={"get_param": ["ids", {"get_param": "index"}]})}, parameters=parameters
    )
    pickers = group(count, resource("picker.yaml", ids={"get_attr": ["others", "refs"]}, index="%index%"))
    files = {TOP: template({"others": group(count, resource(TEST)), "pickers": pickers}), "picker.yaml": picker}
    return _state_size("state MiB, refs[index]", files)


def _shared_script(size: int) -> Seconds:
    passed, parameters = {"get_param": "script"}, {"script": {"type": "string"}}
    inner = [
        resource("b.yaml", script=passed),
        resource("c.yaml", script=passed),
        _server(user_data=passed, user_data_format="RAW"),
    ]
    files = {f"{name}.yaml": template({"it": it}, parameters=parameters) for name, it in zip("abc", inner, strict=True)}
    files[TOP] = template({"hosts": group(1000, resource("a.yaml", script=secrets.token_hex(size // 2)))})
    return _state_size("state MiB, one script", files)


def _memory_after_deletes(count: int) -> Seconds:
    values = {
        f"r{number}": resource("OS::Heat::Value", value={"list_join": ["-", ["a", str(number)]]})
        for number in range(300)
    }
    with sandbox.server() as heat:
        for number in range(count):
            stack = heat.create({TOP: template(values, description=f"number {number}")})
            heat("DELETE", stack)
            heat.wait(stack)
        return {"MiB after templates": heat.status("VmRSS")}


_MEASURES: list[tuple[Callable[[int], Seconds], int, int, float]] = [
    (_by_the_api, 220, 22_000, 2),
    (_by_the_command, 220, 22_000, 2),
    (_page_of_stacks, 200, 2000, 1.5),
    (_page_of_failures, 10, 100, 1.5),
    (_history, 100, 1000, 1.5),
    (_deployments, 50, 500, 10),
    (_picking_members, 100, 1000, 12),
    (_shared_script, 300, 30_000, 1.5),
    (_memory_after_deletes, 40, 400, 1.5),
]
"""Each with its small and its large size, and the most that the ratio may be."""
