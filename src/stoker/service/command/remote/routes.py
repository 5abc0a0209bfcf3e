"""The routes that are the command's own use cases. The client and the server both go by this table.

A use case's signature is its route's contract. Its parameter after the workspace is `{stack}` if the path has that.
The others are the query of a GET, or else the keys of a JSON body.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct

PREFIX = "/stoker/v1"
REGION_HEADER = "X-Stoker-Region"
"""The region that the caller means, which must be the server's."""


class Route(Struct, frozen=True):
    method: str
    path: str
    target: str
    """The use case, as `module:function`. It is imported only when it is needed."""
    rule: str
    """The rule of Heat's policy that the caller must pass."""
    is_quick: bool = False
    """It neither calls the cloud nor reads a whole tree."""
    brings_input: bool = False
    """It runs a template of the caller's, which must not run with roles that the caller lacks."""
    rehearses: bool = False
    """It makes many plans or applies, on copies."""
    waits: bool = False
    """It lasts as long as an operation does."""

    @property
    def use_case(self) -> Callable[..., Any]:
        found: Callable[..., Any] = resolve_name(self.target)
        return found


def _route(call: str, use_case: str, rule: str, **traits: bool) -> Route:
    method, path = call.split()
    return Route(method, path, f"stoker.service.command.{use_case}", rule, **traits)


_READ, _PLAN, _CHANGE = "stacks:show", "stacks:preview_update", "stacks:update"

ROUTES = (
    _route("GET /types", "queries:types", "stacks:list_resource_types", is_quick=True),
    _route("POST /validation", "queries:validate", "stacks:validate_template"),
    _route("GET /stacks", "queries:stacks", "stacks:index"),
    _route("POST /generation", "generate.generate:generate", "stacks:create", brings_input=True),
    _route("POST /check", "records:check_all", "actions:check"),
    _route("GET /stacks/{stack}", "queries:show", _READ),
    _route("GET /stacks/{stack}/events", "queries:events", "events:index"),
    _route("GET /stacks/{stack}/history", "history:history", "events:index", is_quick=True),
    _route("GET /stacks/{stack}/diff", "history:diff", "stacks:template"),
    _route("GET /stacks/{stack}/input", "history:input_files", "stacks:files"),
    _route("POST /stacks/{stack}/check", "records:check", "actions:check"),
    _route("POST /stacks/{stack}/plans/apply", "operations:plan", _PLAN, brings_input=True),
    _route("POST /stacks/{stack}/plans/saved", "saved_plans:load", _PLAN, brings_input=True),
    _route("POST /stacks/{stack}/plans/heal", "operations:plan_heal", _PLAN),
    _route("POST /stacks/{stack}/plans/scale", "scale:plan_scale", _PLAN),
    _route("POST /stacks/{stack}/plans/destroy", "operations:plan_destroy", "stacks:delete"),
    _route(
        "POST /stacks/{stack}/rehearsals/apply",
        "rehearsal.start:rehearse_apply",
        _PLAN,
        brings_input=True,
        rehearses=True,
    ),
    _route("POST /stacks/{stack}/rehearsals/heal", "rehearsal.start:rehearse_heal", _PLAN, rehearses=True),
    _route("POST /stacks/{stack}/impact", "impact:impact", _PLAN, rehearses=True),
    _route("POST /stacks/{stack}/cancel", "cancel:cancel", "actions:cancel_without_rollback", waits=True),
    _route("POST /stacks/{stack}/mark", "records:mark", "resource:mark_unhealthy"),
    _route("POST /stacks/{stack}/protect", "records:protect", _CHANGE),
    _route("POST /stacks/{stack}/move", "records:move", _CHANGE),
    _route("POST /stacks/{stack}/adopt", "adopt:adopt", _CHANGE, brings_input=True),
    _route("PUT /stacks/{stack}/watch", "watch_settings:set_watch", _CHANGE),
    _route("DELETE /stacks/{stack}/watch", "watch_settings:clear_watch", _CHANGE, is_quick=True),
    _route("PUT /watch", "watch_settings:set_all_watches", _CHANGE),
    _route("DELETE /watch", "watch_settings:clear_all_watches", _CHANGE),
    _route("POST /watch/stacks", "watch:stacks_to_watch", _CHANGE),
    _route("POST /stacks/{stack}/watch/steps", "watch:take_step", _CHANGE),
    _route("POST /stacks/{stack}/import", "import_stack:import_stack", "stacks:create", brings_input=True),
    _route("POST /imports/list", "import_all:stacks_to_import", "stacks:create"),
    _route("POST /imports", "import_all:import_some", "stacks:create", brings_input=True),
    _route("POST /stacks/{stack}/release", "records:release", "stacks:abandon"),
    _route("POST /stacks/{stack}/forget", "forget:forget", "stacks:abandon"),
)


def route_of(use_case: Callable[..., Any]) -> Route:
    return next(it for it in ROUTES if it.target == f"{use_case.__module__}:{use_case.__name__}")
