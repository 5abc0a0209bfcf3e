"""OS::Zaqar::SignedQueueURL."""

import time
from collections.abc import Hashable, Iterable
from urllib.parse import urlencode

from stoker.model.records import Copy
from stoker.resources.base import Attributes, Context, Peers, Properties, ResourceType
from stoker.resources.declaring import claim, one_of
from stoker.resources.schema import Attribute, Property, Shape
from stoker.resources.zaqar.queue import QUEUES, SERVICE

_LAST_MOMENT = 253402300799
"""The end of the year 9999."""
_METHOD = Property(Shape.STRING, constraints=one_of("GET", "DELETE", "PATCH", "POST", "PUT"))


class SignedQueueURL(ResourceType):
    """Lets whoever holds it use a queue for a time. Zaqar keeps no record of it, so it cannot be revoked."""

    name = "OS::Zaqar::SignedQueueURL"
    service = SERVICE
    adoptable = False
    properties = {
        "queue": Property(Shape.STRING, "The queue's name.", required=True),
        "paths": Property(Shape.LIST, "What it opens: messages, which is the default, subscriptions or claims."),
        "methods": Property(Shape.LIST, "What it allows; else GET.", item=_METHOD),
        "ttl": Property(Shape.INTEGER, "Seconds until it expires; else a day."),
    }
    attributes = {
        "signature": Attribute("Zaqar's signature.", secret=True),
        "expires": Attribute("When it expires.", depends=("ttl",)),
        "paths": Attribute("The paths that it opens.", depends=("queue", "paths")),
        "methods": Attribute("The methods that it allows.", depends=("methods",)),
        "project": Attribute("The queue's project."),
        "query_str": Attribute("All of it as a query, to follow zaqar://? in an alarm's action.", secret=True),
        "show": Attribute("Always null."),
    }

    def awaits(self, wanted: Properties, peers: Peers) -> Iterable[Hashable]:
        return claim("queue", wanted.get("queue"))

    def carries_token(self, copy: Copy) -> bool:
        return False

    async def finish(self, context: Context) -> Attributes:
        given = context.copy.properties
        asked = {name: given[name] for name in ("paths", "methods") if name in given}
        if ttl := given.get("ttl"):
            end = min(max(int(context.clock.now()) + ttl, 0), _LAST_MOMENT)
            asked["expires"] = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(end))
        signed = await context.cloud.post(SERVICE, QUEUES.url(given["queue"], "share"), asked)
        query = {
            "signature": signed["signature"],
            "expires": signed["expires"],
            "paths": ",".join(signed["paths"]),
            "methods": ",".join(signed["methods"]),
            "project_id": signed["project"],
            "queue_name": given["queue"],
        }
        return {name: signed.get(name) for name in self.attributes} | {"query_str": urlencode(query)}
