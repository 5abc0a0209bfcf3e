"""Zaqar's types."""

TYPES = {
    "OS::Zaqar::MistralTrigger": "subscription",
    "OS::Zaqar::Queue": "queue",
    "OS::Zaqar::SignedQueueURL": "signed_url",
    "OS::Zaqar::Subscription": "subscription",
}
