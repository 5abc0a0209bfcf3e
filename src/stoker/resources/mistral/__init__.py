"""Mistral's types."""

TYPES = {
    "OS::Mistral::CronTrigger": "cron_trigger",
    "OS::Mistral::ExternalResource": "external_resource",
    "OS::Mistral::Workflow": "workflow",
}
