"""The table of routes. The first that fits a request's path takes it."""

from functools import partial

from starlette.routing import Route

from stoker.api.frontend import ServerFrontend
from stoker.api.v1 import (
    about,
    catalog,
    events,
    language,
    listing,
    lookup,
    previews,
    resources,
    snapshots,
    software,
    stacks,
    validation,
)
from stoker.api.v1.endpoint import Endpoint, Handler

_STACK = "/stacks/{name}/{id}"
_RESOURCE = f"{_STACK}/resources/{{resource}}"
_SNAPSHOT = f"{_STACK}/snapshots/{{snapshot}}"
_ANY_METHOD = ("GET", "POST", "PUT", "PATCH", "DELETE")

# These match only their own methods. With any other, the path's last part is read as a stack's name or id.
_WORDS: dict[str, dict[str, Handler]] = {
    "/stacks/preview": {"POST": previews.of_new_stack},
    "/stacks/detail": {"GET": listing.stacks},
    "/stacks/{name}/resources": {"GET": lookup.by_name, "POST": lookup.by_name},
    "/stacks/{name}/events": {"GET": lookup.by_name, "POST": lookup.by_name},
    "/stacks/{name}/template": {"GET": lookup.by_name, "POST": lookup.by_name},
    "/stacks/{name}/actions": {"GET": lookup.by_name, "POST": lookup.by_name},
    "/stacks/{name}/environment": {"GET": lookup.by_name},
    "/stacks/{name}/files": {"GET": lookup.by_name},
}

_PATHS: dict[str, dict[str, Handler]] = {
    "/stacks": {"GET": listing.stacks, "POST": stacks.create},
    "/stacks/arn:{arn:path}": dict.fromkeys(_ANY_METHOD, lookup.by_arn),
    "/stacks/{name}": dict.fromkeys(_ANY_METHOD, lookup.by_name),
    _STACK: {"GET": stacks.show, "PUT": stacks.update, "PATCH": stacks.update, "DELETE": stacks.delete},
    f"{_STACK}/events": {"GET": events.of_stack},
    f"{_STACK}/resources": {"GET": resources.of_stack},
    _RESOURCE: {"GET": resources.show, "PATCH": resources.mark},
    f"{_RESOURCE}/metadata": {"GET": resources.metadata},
    f"{_RESOURCE}/signal": {"POST": resources.signal},
    f"{_RESOURCE}/events": {"GET": events.of_resource},
    f"{_RESOURCE}/events/{{event}}": {"GET": events.show},
    f"{_STACK}/template": {"GET": stacks.template},
    f"{_STACK}/environment": {"GET": stacks.environment},
    f"{_STACK}/files": {"GET": stacks.files},
    f"{_STACK}/outputs": {"GET": stacks.outputs},
    f"{_STACK}/outputs/{{output:path}}": {"GET": stacks.output},
    f"{_STACK}/actions": {"POST": stacks.act},
    f"{_STACK}/preview": {"PUT": previews.of_update, "PATCH": previews.of_update},
    f"{_STACK}/export": {"GET": stacks.export},
    f"{_STACK}/abandon": {"DELETE": stacks.abandon},
    f"{_STACK}/snapshots": {"GET": snapshots.of_stack, "POST": snapshots.take},
    _SNAPSHOT: {"GET": snapshots.show, "DELETE": snapshots.delete},
    f"{_SNAPSHOT}/restore": {"POST": snapshots.restore},
    "/validate": {"POST": validation.validate},
    "/resource_types": {"GET": catalog.types},
    "/resource_types/{type}": {"GET": catalog.schema},
    "/resource_types/{type}/template": {"GET": catalog.template},
    "/template_versions": {"GET": language.versions},
    "/template_versions/{version}/functions": {"GET": language.functions},
    "/build_info": {"GET": about.build},
    "/services": {"GET": about.services},
    "/software_configs": {"GET": software.configs, "POST": software.create_config},
    "/software_configs/{config}": {"GET": software.show_config, "DELETE": software.delete_config},
    "/software_deployments": {"GET": software.deployments, "POST": software.create_deployment},
    "/software_deployments/metadata/{server}": {"GET": software.metadata},
    "/software_deployments/{deployment}": {
        "GET": software.show_deployment,
        "PUT": software.update_deployment,
        "DELETE": software.delete_deployment,
    },
}

_PLANNING: frozenset[Handler] = frozenset(
    {
        stacks.create,
        stacks.update,
        stacks.delete,
        stacks.abandon,
        previews.of_new_stack,
        previews.of_update,
        snapshots.restore,
        validation.validate,
    }
)

_SMALL_BODIES: dict[Handler, str] = {
    resources.signal: "max_signal_bytes",
    software.create_config: "max_file_bytes",
    software.create_deployment: "max_file_bytes",
    software.update_deployment: "max_file_bytes",
}


def heat_routes(frontend: ServerFrontend) -> list[Route]:
    def endpoint(handlers: dict[str, Handler]) -> Endpoint:
        return Endpoint(frontend, handlers, _PLANNING, _SMALL_BODIES)

    versions, this_version = partial(about.versions, frontend), partial(about.this_version, frontend)
    return [
        *(Route(f"/v1/{{project}}{path}", endpoint(it), methods=it) for path, it in _WORDS.items()),
        *(Route(f"/v1/{{project}}{path}", endpoint(it)) for path, it in _PATHS.items()),
        Route("/v1", this_version),
        Route("/v1/", this_version),
        Route("/v1/{unknown:path}", endpoint({})),
        Route("/", versions),
        Route("/v{other:path}", versions),
    ]
