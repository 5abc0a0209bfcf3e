"""OS::Heat::Delay."""

from stoker.model.records import Verb
from stoker.resources.base import DEADLINE, Attributes, Context, ResourceType
from stoker.resources.declaring import between, changeable, one_of
from stoker.resources.schema import Attribute, Property, Shape

_ACTIONS = one_of("CREATE", "DELETE", "SUSPEND", "RESUME")
_LONGEST_SECONDS = 1e9


def _seconds(description: str, default: float) -> Property:
    return changeable(Shape.NUMBER, description, default=default, constraints=between(0))


class Delay(ResourceType):
    """Makes nothing, and takes its time."""

    name = "OS::Heat::Delay"
    properties = {
        "min_wait": _seconds("The fewest seconds that it takes.", 0),
        "max_jitter": _seconds("The most that is added at random, in units of the multiplier.", 0),
        "jitter_multiplier": _seconds("Seconds in a unit of jitter.", 1.0),
        "actions": changeable(Shape.LIST, "The steps that are delayed.", default=["CREATE"], constraints=_ACTIONS),
    }
    attributes = {"show": Attribute("Always null.")}

    async def finish(self, context: Context) -> Attributes:
        await _wait(context, Verb.CREATE)
        return {}

    async def delete(self, context: Context) -> None:
        if context.copy.ready:
            await _wait(context, Verb.DELETE)

    async def suspend(self, context: Context) -> None:
        await _wait(context, Verb.SUSPEND)

    async def resume(self, context: Context) -> None:
        await _wait(context, Verb.RESUME)


async def _wait(context: Context, verb: Verb) -> None:
    """After a crash it waits only for what is left."""
    given, clock = context.copy.properties, context.clock
    if verb not in given["actions"]:
        return
    if not context.copy.data.get(DEADLINE) or context.copy.data["delaying"] != verb:
        jitter = context.random.random() * given["max_jitter"] * given["jitter_multiplier"]
        end = clock.now() + min(given["min_wait"] + jitter, _LONGEST_SECONDS)
        await context.remember(**{DEADLINE: end}, delaying=str(verb))
    await clock.sleep(max(0, context.copy.data[DEADLINE] - clock.now()))
    await context.remember(**{DEADLINE: None})
