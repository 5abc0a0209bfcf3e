"""The versions of the template languages."""

from typing import Any

from stoker.api.replies import retyped
from stoker.api.v1.call import Call
from stoker.reference.functions import describe_functions, describe_versions


async def versions(call: Call) -> Any:
    call.require("stacks:list_template_versions")
    rows = [{"version": it.full_name, "type": it.language, "aliases": it.aliases} for it in describe_versions()]
    return {"template_versions": rows}


async def functions(call: Call) -> Any:
    call.require("stacks:list_template_functions")
    with retyped("NotFound"):
        found = describe_functions(call.path["version"], conditions=bool(call.query.flag("with_condition_func")))
    return {"template_functions": [{"functions": name, "description": text} for name, text in found.items()]}
