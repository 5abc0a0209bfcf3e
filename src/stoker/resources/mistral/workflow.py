"""OS::Mistral::Workflow."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from stoker.cloud import Collection, Document, NotFound, Request
from stoker.model.records import Copy
from stoker.model.values import Value, is_known
from stoker.resources.base import Attributes, Context, Peers, Properties, StepFailed
from stoker.resources.declaring import SHOW, changeable, one_of
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.mistral import definition, tasks
from stoker.resources.mistral.base import CRON_TRIGGERS, EXECUTIONS, SERVICE, WORKFLOW, NamedType, decoded, execution
from stoker.resources.roles import Callback, Obstacle
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.resources.tokens import token_of
from stoker.template.constraints import Length

_OF_AN_EXECUTION = ("id", "workflow_name", "created_at", "updated_at", "state")
_SAYS_LESS = "its definition says more than a template can, so a heal or a change of the workflow would lose that"


class Workflow(NamedType):
    """Tasks that Mistral runs when it is signalled, or on a trigger."""

    name = "OS::Mistral::Workflow"
    collection = Collection(SERVICE, "/workflows", "", "workflows", id="name")
    lookup = WORKFLOW
    properties = {
        "name": Property(Shape.STRING, "Its name. One is made up if this is left out."),
        "type": changeable(
            Shape.STRING, "How its tasks are ordered.", required=True, constraints=one_of("direct", "reverse")
        ),
        "description": changeable(Shape.STRING, "What it is for."),
        "tags": changeable(Shape.LIST, "Its tags."),
        "input": changeable(Shape.MAP, "Its inputs, with the values that a signal gives them by default."),
        "output": changeable(Shape.MAP, "What an execution puts out."),
        "params": changeable(Shape.MAP, "The parameters of a signal's execution, such as task_name."),
        "use_request_body_as_input": changeable(Shape.BOOLEAN, "Whether a signal's whole body is the input."),
        "task_defaults": changeable(Shape.MAP, "Settings for every task.", fields=tasks.DEFAULTS),
        "tasks": changeable(
            Shape.LIST,
            "What it does.",
            required=True,
            constraints=(Length(1, None),),
            item=Property(Shape.MAP, fields=tasks.TASK),
        ),
    }
    attributes = {
        "data": Attribute("Its name and input, as a cron trigger takes them.", depends=("name", "input")),
        "alarm_url": Attribute("A signed URL. A post to it starts an execution.", secret=True, fresh=True),
        "executions": Attribute("Those that signals have started, newest first.", depends=None, live=True),
        "show": SHOW,
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        params = properties.get("params", {})
        if properties["type"] == "reverse" and isinstance(params, dict) and not params.get("task_name"):
            yield Flaw(("params",), "a reverse workflow needs a 'task_name' in its params")
        yield from tasks.flaws(properties)

    def unsupported(self, properties: Properties) -> Iterable[Flaw]:
        return tasks.unsupported(properties)

    def vet(self, wanted: Properties, metadata: Value, copy: Copy | None, peers: Peers) -> None:
        if wanted.get("name") == "version":
            raise StepFailed("a workflow cannot be named 'version', which is a word of Mistral's language")

    def foresee(self, wanted: Properties) -> Attributes:
        name = wanted.get("name")
        return {"data": {"name": name, "input": wanted.get("input")}} if name and is_known(name) else {}

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.WEBHOOK if verb == "CREATE" else Callback.NONE

    def fields(self, properties: Properties, physical_name: str) -> Document:
        return {"name": properties.get("name") or physical_name}

    def drift(self, context: Context, live: Document) -> dict[str, Any]:
        return definition.differences(context.id, context.copy.properties, live["definition"], context.limits)

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        return {
            "data": {"name": copy.id, "input": copy.properties.get("input")},
            "alarm_url": copy.attributes.get("alarm_url"),
            "executions": live["executions"],
            "show": {key: value for key, value in live.items() if key != "executions"},
        }

    async def complete(self, context: Context, live: Document) -> Document:
        shown = [
            {key: it.get(key) for key in _OF_AN_EXECUTION} | {key: decoded(it.get(key)) for key in ("input", "output")}
            for it in (await self._executions(context) if context.copy.ready and not context.copy.external else ())
        ]
        return {**live, "executions": shown[::-1]}

    async def blocks_write(
        self, context: Context, wanted: Properties, changed: Set[str], peers: Peers
    ) -> Sequence[Obstacle]:
        """An external resource that is to be deleted goes first if the workflow will no longer take its input."""
        taken = wanted.get("input", {})
        if not (context.copy.id and "input" in changed and isinstance(taken, dict)):
            return ()
        users = (it for it in context.doomed_users(context.id) if it.kind == "OS::Mistral::ExternalResource")
        needed = {name for name, default in taken.items() if default is None}
        unfit = (it for it in users if it.id and not needed <= it.properties.get("input", {}).keys() <= taken.keys())
        return [Obstacle("external resource", str(it.id), refuses=False) for it in unfit]

    async def vet_delete_first(self, context: Context) -> None:
        for trigger in await context.cloud.having(CRON_TRIGGERS, "workflow_name", context.id):
            if context.is_kept(trigger["name"]) or not context.peer(trigger["name"]):
                raise StepFailed(f"Mistral will not delete it while the cron trigger {trigger['name']} runs it")

    async def create(self, context: Context) -> str:
        copy = context.copy
        reply = await _send(context, "POST", self.collection.path, self.creation(copy)["name"], copy.properties)
        return str(reply["workflows"][0]["name"])

    async def finish(self, context: Context) -> Attributes:
        return {**await super().finish(context), **await _webhook(context)}

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return {**await super().adopt(context, notes), **await _webhook(context)}

    async def update(self, context: Context, wanted: Properties, changed: Set[str]) -> Attributes:
        if not changed.isdisjoint(definition.PARTS):
            await _send(context, "PUT", await self.address(context), context.id, wanted)
        attributes = self.read_attributes(context.copy, await self.complete(context, await self.read(context)))
        return {**attributes, "data": {"name": context.id, "input": wanted.get("input")}}

    async def delete(self, context: Context) -> None:
        for each in await self._executions(context) if context.copy.id else ():
            with suppress(NotFound):
                await context.cloud.delete(SERVICE, EXECUTIONS.url(each["id"]), params={"force": "true"})
        await super().delete(context)

    async def signal(self, context: Context, body: Any) -> str:
        properties, given = context.copy.properties, _map(body, "body")
        if properties.get("use_request_body_as_input"):
            given = {"input": given}
        inputs, params = ({**properties.get(part, {}), **_map(given.get(part), part)} for part in ("input", "params"))
        if unknown := sorted(inputs.keys() - properties.get("input", {}).keys()):
            raise StepFailed(f"the workflow has no input '{unknown[0][:80]}'")
        asked = execution(context.id, inputs, params, token_of(context.copy.key))
        return f"execution {await context.cloud.create(EXECUTIONS, asked)} has started"

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        if not (read := definition.as_properties(live["name"], live["definition"])):
            return None
        properties, is_whole = read
        found = Existing(live["name"], {**properties, "name": live["name"]}, live["name"])
        return found if is_whole else found.omitting(_SAYS_LESS)

    async def _executions(self, context: Context) -> list[Document]:
        """A signal leaves no record, so those that it starts carry the copy's token."""
        token = token_of(context.copy.key)
        params = {"description": token, "include_output": "true"}
        listed = await context.cloud.list(SERVICE, EXECUTIONS.path, EXECUTIONS.plural, params=params)
        return [each for each in listed if each.get("description") == token]


async def _send(context: Context, method: str, path: str, name: str, properties: Properties) -> Any:
    text = definition.written(name, properties)
    # Mistral offers its reply only as plain text, though that is JSON.
    request = Request(SERVICE, method, path, body=text, headers={"Content-Type": "text/plain", "Accept": "text/plain"})
    return decoded((await context.cloud.send(request)).body)


async def _webhook(context: Context) -> Attributes:
    guests = context.guests
    return {"alarm_url": (await guests.access()).signed_url("signal") if guests.is_reachable else None}


def _map(value: Any, what: str) -> Document:
    if not isinstance(value, dict | None):
        raise StepFailed(f"the signal's {what} must be a map")
    return value or {}
