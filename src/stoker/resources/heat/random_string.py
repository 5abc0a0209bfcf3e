"""OS::Heat::RandomString."""

import string
from collections.abc import Iterable, Mapping
from typing import Any

from stoker.model.changes import Disruption
from stoker.model.records import Copy
from stoker.model.values import Value, conceal, is_known
from stoker.resources.base import Attributes, Context, Properties, ResourceType
from stoker.resources.schema import Attribute, Flaw, Property, Shape
from stoker.template.constraints import AllowedValues, Range

_CLASSES = {
    "lettersdigits": string.ascii_letters + string.digits,
    "letters": string.ascii_letters,
    "lowercase": string.ascii_lowercase,
    "uppercase": string.ascii_uppercase,
    "digits": string.digits,
    "hexdigits": string.digits + "ABCDEF",
    "octdigits": string.octdigits,
}
_DEFAULT_CLASSES = [{"class": "lettersdigits", "min": 1}]
_IS_CLASS = (AllowedValues((*_CLASSES,)),)
_MIN = Property(Shape.INTEGER, "How many of them, at least.", default=1, constraints=(Range(1, 512),))
_CLASS = {"class": Property(Shape.STRING, "Which set.", default="lettersdigits", constraints=_IS_CLASS), "min": _MIN}
_SEQUENCE = {"sequence": Property(Shape.STRING, "The characters.", required=True), "min": _MIN}


class RandomString(ResourceType):
    """A secret that is drawn once, and kept until a property changes."""

    name = "OS::Heat::RandomString"
    loss = Disruption.DATA_LOSS  # Only the state has its value.
    properties = {
        "length": Property(Shape.INTEGER, "How many characters.", default=32, constraints=(Range(1, 512),)),
        "character_classes": Property(
            Shape.LIST, "Named sets to draw from.", default=_DEFAULT_CLASSES, item=Property(Shape.MAP, fields=_CLASS)
        ),
        "character_sequences": Property(
            Shape.LIST, "Sets of your own to draw from.", item=Property(Shape.MAP, fields=_SEQUENCE)
        ),
        "sequence": Property(Shape.STRING, "The old way to name one class.", constraints=_IS_CLASS),
        "salt": Property(Shape.STRING, "Change it to draw again."),
    }
    attributes = {
        "value": Attribute("The string, which get_resource gives too.", secret=True, fresh=True),
        "show": Attribute("Always null."),
    }

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        if not is_known([value for name, value in properties.items() if name != "salt"]):
            return
        sets = _character_sets(properties)
        if sum(least for _, least in sets) > properties["length"]:
            message = "property 'length' is less than the minimums of the classes and sequences add up to"
            yield Flaw(("length",), message, "Raise it, or lower a 'min'.")
        if not sets:
            yield Flaw(("character_classes",), "there are no characters to draw from", "Give a class or a sequence.")
        for index, entry in enumerate(properties.get("character_sequences", ())):
            if not entry["sequence"]:
                message = f"property 'character_sequences.{index}.sequence' must not be empty"
                yield Flaw(("character_sequences", index, "sequence"), message)

    def same(self, name: str, wanted: Properties, copy: Copy) -> bool:
        if name in ("sequence", "character_classes") and is_known(wanted["character_classes"]):
            return _classes(wanted) == _classes(copy.properties)
        return super().same(name, wanted, copy)

    def reference(self, copy: Copy) -> Value:
        return conceal(copy.data.get("value"))

    async def prepare(self, context: Context) -> Mapping[str, Any]:
        properties, random = context.copy.properties, context.random
        sets = _character_sets(properties)
        required = [random.choice(characters) for characters, least in sets for _ in range(least)]
        alphabet = sorted({character for characters, _ in sets for character in characters})
        # One random number gives all the other characters, since each random number costs a system call.
        powers = [len(alphabet) ** place for place in range(properties["length"] - len(required) + 1)]
        number = random.randrange(powers.pop())
        drawn = [alphabet[number // power % len(alphabet)] for power in powers]
        for character in required:
            drawn.insert(random.randint(0, len(drawn)), character)
        return {"value": "".join(drawn)}

    async def finish(self, context: Context) -> Attributes:
        return {"value": context.copy.data["value"], "show": None}


def _classes(properties: Properties) -> list[Properties]:
    """With `sequence` as one more class, or as the only one in place of the default."""
    classes: list[Properties] = properties["character_classes"]
    if "sequence" not in properties:
        return classes
    return [*([] if classes == _DEFAULT_CLASSES else classes), {"class": properties["sequence"], "min": 1}]


def _character_sets(properties: Properties) -> list[tuple[list[str], int]]:
    """Each set to draw from, with its minimum."""
    sets = [(_CLASSES[entry["class"]], entry["min"]) for entry in _classes(properties)]
    sets += [(entry["sequence"], entry["min"]) for entry in properties.get("character_sequences", ())]
    return [(sorted(set(characters)), least) for characters, least in sets]
