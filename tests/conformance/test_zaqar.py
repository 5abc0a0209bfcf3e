from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import ref, res

QUEUE = {"queue": res("OS::Zaqar::Queue")}
FLOW = res("OS::Mistral::Workflow", type="direct", tasks=[{"name": "only", "action": "std.noop"}])
SUBSCRIPTION = {
    "external": False,
    "sdk": "openstack.message.v2.subscription:Subscription",
    "beyond_sdk": ("confirmed",),
}


class TestZaqar(Conformance):
    cases = [
        Case(
            "OS::Zaqar::Queue",
            {},
            {"name": named("a"), "metadata": {"a/b~": {"c": 1}, "_default_message_ttl": 100}},
            update={"metadata": {"d": "e"}},
            replace={"name": named("b")},
        ),
        Case(
            "OS::Zaqar::Subscription",
            {"queue_name": ref("queue"), "subscriber": "mailto:a@example.org"},
            {"ttl": 100, "options": {"subject": "a"}},
            update={"subscriber": "mailto:b@example.org", "ttl": 200, "options": {"subject": "b"}},
            needs=QUEUE,
            **SUBSCRIPTION,
        ),
        Case(
            "OS::Zaqar::MistralTrigger",
            {"queue_name": ref("queue"), "workflow_id": ref("one")},
            {"ttl": 100, "params": {"env": {"a": 1}}, "input": {"b": 1}},
            update={"workflow_id": ref("two"), "ttl": 200, "params": {}, "input": {"b": 2}},
            needs={**QUEUE, "one": FLOW, "two": FLOW},
            **SUBSCRIPTION,
        ),
        Case(
            "OS::Zaqar::SignedQueueURL",
            {"queue": "jobs"},
            {"paths": ["messages", "claims"], "methods": ["POST", "GET"], "ttl": 600},
            replace={"ttl": 60},
            shows={"methods": ["GET", "POST"], "paths": ["/v2/queues/jobs/claims", "/v2/queues/jobs/messages"]},
            null=("show",),
            permanent=True,
            external=False,
        ),
    ]
