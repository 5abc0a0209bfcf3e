"""All that a third party's resource type may import from Stoker. `docs/reference/resource-types.md` has an example."""

from stoker.cloud import CloudError, Collection, NotFound
from stoker.model.changes import Disruption
from stoker.model.records import Health
from stoker.resources.base import Context, Observation, ResourceType, StepFailed
from stoker.resources.declaring import NAME, SHOW, between, changeable, one_of
from stoker.resources.rest import RestType
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Update, Widening
from stoker.resources.states import States
from stoker.resources.tokens import Carrier

__all__ = [
    "NAME",
    "SHOW",
    "Attribute",
    "Carrier",
    "CloudError",
    "Collection",
    "Context",
    "Disruption",
    "Flaw",
    "Health",
    "NotFound",
    "Observation",
    "Property",
    "ResourceType",
    "RestType",
    "Shape",
    "States",
    "StepFailed",
    "Update",
    "Widening",
    "between",
    "changeable",
    "one_of",
]
