"""Trees that have a stack in another region."""

import json

from tests.support import hot, res

TWO = "RegionTwo"


def far(resources, region=TWO, context=None, sections=None, **properties):
    context = {"region_name": region} if context is None else context
    return res("OS::Heat::Stack", template=json.dumps(hot(resources, **sections or {})), context=context, **properties)


def made(sandbox, kind=None):
    return sorted((it.kind, it.name) for it in sandbox.objects(kind) if not it.seeded)
