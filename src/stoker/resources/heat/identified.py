"""The base of the types that live in the store alone, and whose id is a UUID."""

from collections.abc import Mapping
from typing import Any

from stoker.model.ids import new_id
from stoker.resources.base import Attributes, Context, ResourceType


class Identified(ResourceType):
    async def prepare(self, context: Context) -> Mapping[str, Any]:
        return {"id": new_id(context.random)}

    async def create(self, context: Context) -> str:
        return str(context.copy.data["id"])

    async def adopt(self, context: Context, notes: Mapping[str, Any]) -> Attributes:
        return await super().adopt(context, {"id": context.id})
