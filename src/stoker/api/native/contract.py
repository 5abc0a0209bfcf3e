"""What a route takes and gives, as its use case's signature says."""

import re
from collections.abc import Mapping
from inspect import Parameter, getdoc, signature
from typing import Annotated, Any, get_type_hints

import msgspec

from stoker.api.native.plans import PlanReply
from stoker.model.errors import InputError, Problem
from stoker.service.command.remote.routes import Route
from stoker.service.common.planning import LocalPlan

_WHOLE = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]
_SECONDS = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_BOUNDED: dict[Any, Any] = {int: _WHOLE, int | None: _WHOLE | None, float: _SECONDS, float | None: _SECONDS | None}
"""To what a database and a calendar can hold."""


class Contract:
    def __init__(self, route: Route) -> None:
        self.route, self.use_case = route, route.use_case
        self.in_path: list[str] = re.findall(r"\{(\w+)\}", route.path)
        self.has_body = route.method not in ("GET", "DELETE")
        self.description = getdoc(self.use_case) or ""
        self.name = "_".join([route.method.lower(), *re.findall(r"\w+", route.path)])
        hints = get_type_hints(self.use_case)
        others = list(signature(self.use_case).parameters.values())[1 + len(self.in_path) :]
        fields = [_field(it, _BOUNDED.get(hints[it.name], hints[it.name])) for it in others]
        self.gives = PlanReply if hints["return"] is LocalPlan else hints["return"]
        fields += [("html", bool, False)] * (self.gives is PlanReply)
        self.takes = msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)

    def arguments(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """From a query, in which all is text, or from a body."""
        try:
            return msgspec.structs.asdict(msgspec.convert(values, self.takes, strict=self.has_body))
        except msgspec.ValidationError as error:
            hint = "The server's /stoker/v1/openapi.json describes it. A newer client needs a newer server."
            raise InputError(Problem(f"the request is not valid: {str(error)[:300]}", hint=hint)) from None


def _field(parameter: Parameter, kind: Any) -> Any:
    return (parameter.name, kind) if parameter.default is Parameter.empty else (parameter.name, kind, parameter.default)
