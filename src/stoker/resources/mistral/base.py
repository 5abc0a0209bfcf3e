"""What Mistral's types share."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from stoker.cloud import Collection, Document, NotFound, Params
from stoker.model.values import Value
from stoker.resources.base import Context, Properties
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.rest import RestType

SERVICE = "workflowv2"
WORKFLOW = "mistral.workflow"
EXECUTIONS = Collection(SERVICE, "/executions", "", "executions")
CRON_TRIGGERS = Collection(SERVICE, "/cron_triggers", "", "cron_triggers", id="name")


def decoded(value: Any) -> Any:
    """Mistral takes and shows inputs, parameters and outputs as JSON text."""
    return json.loads(value) if value and isinstance(value, str) else value or {}


def execution(workflow: str, inputs: Any, params: Any, description: str) -> Document:
    """The request body that starts an execution."""
    texts = {"input": json.dumps(inputs), "params": json.dumps(params)}
    return {"workflow_name": workflow, "description": description, **texts}


class NamedType(RestType):
    """Its id is its name. That may also find another project's object, so writes go by Mistral's own id."""

    unique = ("name",)
    generated = True
    only_if_named = True

    def foresee_reference(self, wanted: Properties) -> Value:
        return wanted.get("name") or None

    def claims(self, properties: Properties) -> Iterable[str]:
        return super().claims(properties) if properties.get("name") else ()

    async def listed(self, context: Context, params: Params) -> list[Document]:
        project, _ = await context.cloud.account()
        listed = await super().listed(context, params)
        return [it for it in listed if it.get("project_id", project) == project and not it.get("namespace")]

    async def address(self, context: Context) -> str:
        """The path of the copy's own object. Raises `NotFound`."""
        # A filter's value may begin with an operator.
        for each in await self.listed(context, {"name": f"eq:{context.id}"}):
            if each["name"] == context.id:
                return self.collection.url(each["id"])
        raise NotFound(f"the {self.collection.noun} no longer exists", 404)

    async def delete(self, context: Context) -> None:
        if context.copy.id:
            with suppress(NotFound):
                await context.cloud.delete(SERVICE, await self.address(context))

    async def existing(self, project: ProjectReader) -> Sequence[Existing]:
        listed = await project.cloud.list(SERVICE, self.collection.path, self.collection.plural)
        own = (it for it in listed if it.get("project_id", project.id) == project.id and not it.get("namespace"))
        return [found for it in own if (found := await self.describe(project, it))]
