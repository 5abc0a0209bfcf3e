"""Sends Aodh an event, as Ceilometer would. Usage: lab_event.py BROKER_URL TYPE PROJECT_ID [TRAIT=VALUE...]"""

import sys
import uuid
from datetime import UTC, datetime

import oslo_messaging
from oslo_config import cfg

TEXT = 1

if __name__ == "__main__":
    broker, event_type, project, *given = sys.argv[1:]
    traits = {"project_id": project, **dict(trait.split("=", 1) for trait in given)}
    event = {
        "message_id": str(uuid.uuid4()),
        "event_type": event_type,
        "generated": datetime.now(UTC).isoformat(),
        "traits": [[name, TEXT, value] for name, value in traits.items()],
    }
    oslo_messaging.set_transport_defaults("aodh")
    transport = oslo_messaging.get_notification_transport(cfg.CONF, broker)
    oslo_messaging.Notifier(transport, "lab", "messagingv2", topics=["alarm.all"]).sample({}, "event", [event])
