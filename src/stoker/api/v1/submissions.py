"""Reads a template and all that goes with it from a body. As in Heat, unknown keys pass: clients send their own."""

import json
from typing import Any

from stoker.api.replies import bad_request, quoted
from stoker.api.v1.call import Call
from stoker.api.v1.values import Values
from stoker.inputs.submission import Submission
from stoker.template.position import kind_of


def stack_name(call: Call) -> str:
    if (name := call.body.text("stack_name")) is None:
        raise bad_request("the body has no stack_name")
    return name


def for_new_stack(call: Call) -> Submission:
    if call.body.flag("converge"):
        raise bad_request("converge applies only to an update")
    return _submission(call.body, adopt=call.body.get("adopt_stack_data", str, dict))


def for_update(call: Call) -> Submission:
    return _submission(call.body, overlay=call.method == "PATCH" or bool(call.body.flag("existing")))


def for_validation(call: Call) -> Submission:
    return _submission(call.body)


def _submission(body: Values, *, overlay: bool = False, adopt: Any = None) -> Submission:
    template, url = body.get("template", str, dict), body.text("template_url") or None
    if template is None and url is None and adopt is None and not overlay:
        raise bad_request("the body has no template or template_url")
    no_rollback = body.flag("disable_rollback")
    return Submission(
        template=template,
        template_url=url if template is None else None,
        files={name: _file(name, content) for name, content in (body.get("files", dict) or {}).items()},
        files_container=body.text("files_container") or None,
        environment=body.get("environment", str, dict),
        environment_files=body.texts("environment_files"),
        parameters=body.get("parameters", dict) or {},
        overlay=overlay,
        clear_parameters=body.texts("clear_parameters"),
        tags=body.tags("tags"),
        timeout_minutes=body.number("timeout_mins") or None,
        rollback=None if no_rollback is None else not no_rollback,
        observe=bool(body.flag("converge")),
        adopt=adopt,
    )


def _file(name: str, content: Any) -> str:
    if isinstance(content, dict | list):
        return json.dumps(content)
    if not isinstance(content, str):
        raise bad_request(f"the file {quoted(name)} must be a string or a map, not {kind_of(content)}")
    return content
