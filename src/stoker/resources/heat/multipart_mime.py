"""OS::Heat::MultipartMime."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from stoker.model.ids import UUID_PATTERN
from stoker.model.values import Unknown, Value, is_known
from stoker.resources.base import Attributes, Context, Peers, Properties, StepFailed
from stoker.resources.heat.config import GROUP, Config, SoftwareConfig, body_of
from stoker.resources.mime import Part, multipart, parts_of, text_part
from stoker.resources.registry import find_type
from stoker.resources.schema import Property, Shape
from stoker.template import Overspent
from stoker.template.constraints import AllowedValues

_FORESEEN = 256 * 1024
"""A plan builds only this much of a message, which is enough to see that Nova would refuse it as user data."""
_OF_CLOUD_INIT = (
    *("cloud-boothook", "cloud-config", "cloud-config-archive", "cloud-config-jsonp", "jinja2", "part-handler"),
    *("upstart-job", "x-cfninitdata", "x-include-once-url", "x-include-url", "x-shellscript"),
    *(f"x-shellscript-per-{when}" for when in ("boot", "instance", "once")),
)
_PART = {
    "config": Property(Shape.STRING, "The text, or the id of a config.", required=True),
    "filename": Property(Shape.STRING, "Its name on the server."),
    "subtype": Property(Shape.STRING, "What follows text/ in its content type; else its first line or its name says."),
    "type": Property(
        Shape.STRING,
        "A multipart one gives its own parts.",
        default="text",
        constraints=(AllowedValues(("text", "multipart")),),
    ),
}


class MultipartMime(Config):
    """Joins scripts and other configs into one message for cloud-init."""

    name = "OS::Heat::MultipartMime"
    properties = {
        "parts": Property(Shape.LIST, "What to join, in order.", default=[], item=Property(Shape.MAP, fields=_PART)),
        "group": GROUP,
    }

    def foresee(self, wanted: Properties) -> Attributes:
        entries = wanted["parts"]
        if not is_known(entries) or any(UUID_PATTERN.fullmatch(entry["config"]) for entry in entries):
            return {}
        return {"config": _message(entries)}

    async def finish(self, context: Context) -> Attributes:
        given, most = context.copy.properties["parts"], context.limits.max_file_bytes
        entries = list(_up_to(most, ({**entry, "config": body_of(context, entry["config"])} for entry in given)))
        if (size := sum(len(entry["config"]) for entry in entries)) > most:
            raise StepFailed(str(context.limits.exceeded("max_file_bytes", "the message")))
        try:
            context.budget.spend(size=size)
        except Overspent as error:
            raise StepFailed(str(context.limits.exceeded(error.limit, "the sum of the tree's messages"))) from None
        return {"config": _message(entries)}


def foreseen_body(value: Value, peers: Peers) -> str:
    """As much as a plan knows of a text, or of the body of the config whose id it is or will be."""
    text = value if isinstance(value, str) else ""
    is_id = not value.attribute if isinstance(value, Unknown) else UUID_PATTERN.fullmatch(text)
    if not is_id or (properties := peers.config(value)) is None:
        return text
    kind = find_type(peer[0]) if (peer := peers(value)) else SoftwareConfig()
    if isinstance(kind, MultipartMime):
        entries = properties["parts"] if isinstance(properties["parts"], list) else ()
        known = ({**it, "config": foreseen_body(it.get("config"), peers)} for it in entries if isinstance(it, dict))
        return _message(_up_to(_FORESEEN, filter(is_known, known)))
    body = kind.foresee(properties).get("config") if isinstance(kind, Config) else text
    return body if isinstance(body, str) else ""


def _up_to(size: int, entries: Iterable[Properties]) -> Iterator[Properties]:
    """Stops after the entry that passes the size, as messages within messages multiply."""
    for entry in entries:
        yield entry
        if (size := size - len(entry["config"])) < 0:
            return


def _parts(entry: Properties, handlers: str) -> list[Part]:
    if entry["type"] == "multipart":
        return parts_of(entry["config"])
    return [text_part(entry["config"], entry.get("subtype") or _subtype(entry, handlers), entry.get("filename", ""))]


def _subtype(entry: Properties, handlers: str) -> str:
    """The stem of its name, as in Heat, if anything handles that. cloud-init tells a plain part by its first line."""
    stem = posixpath.splitext(entry.get("filename", ""))[0]
    is_handled = stem in _OF_CLOUD_INIT or re.search(f"text/{re.escape(stem)}['\"]", handlers)
    return stem if stem and (is_handled or not entry["config"].lstrip().startswith("#")) else "plain"


def _message(entries: Iterable[Properties]) -> str:
    entries = list(entries)
    handlers = "".join(entry["config"] for entry in entries if "def list_types" in entry["config"])
    return multipart(part for entry in entries for part in _parts(entry, handlers))
