"""The alarms on metrics that Gnocchi keeps."""

import json

from stoker.cloud import Document
from stoker.resources.aodh.base import COMMON, COMPARISON, EVALUATION_PERIODS, AlarmType
from stoker.resources.base import Properties
from stoker.resources.declaring import changeable
from stoker.resources.existing import Existing, ProjectReader
from stoker.resources.schema import Shape

_SHARED = {
    **COMPARISON,
    "aggregation_method": changeable(Shape.STRING, "How measures are summed up, such as mean. Aodh requires it."),
    "granularity": changeable(Shape.INTEGER, "The seconds in one period."),
    "evaluation_periods": EVALUATION_PERIODS,
    **COMMON,
}
_OF_RESOURCES = {
    "metric": changeable(Shape.STRING, "The metric's name.", required=True),
    "resource_type": changeable(Shape.STRING, "The kind of Gnocchi resource, such as instance.", required=True),
}


class GnocchiResourcesAlarm(AlarmType):
    """Watches a metric of one resource."""

    name = "OS::Aodh::GnocchiResourcesAlarm"
    alarm_type = "gnocchi_resources_threshold"
    properties = {"resource_id": changeable(Shape.STRING, "The resource.", required=True), **_OF_RESOURCES, **_SHARED}


class GnocchiAggregationByMetricsAlarm(AlarmType):
    """Watches several metrics, taken together."""

    name = "OS::Aodh::GnocchiAggregationByMetricsAlarm"
    alarm_type = "gnocchi_aggregation_by_metrics_threshold"
    properties = {"metrics": changeable(Shape.LIST, "The metrics' ids.", required=True), **_SHARED}


class GnocchiAggregationByResourcesAlarm(AlarmType):
    """Watches a metric of all the resources that a query finds, taken together."""

    name = "OS::Aodh::GnocchiAggregationByResourcesAlarm"
    alarm_type = "gnocchi_aggregation_by_resources_threshold"
    properties = {
        "query": changeable(Shape.STRING, "Gnocchi's filter, as JSON text.", required=True),
        **_OF_RESOURCES,
        **_SHARED,
    }

    async def describe(self, project: ProjectReader, live: Document) -> Existing | None:
        found = await super().describe(project, live)
        return found and found.amended(query=_as_it_was_given(found.properties["query"]))

    def rule_as_fields(self, properties: Properties, rule: Document) -> Document:
        """Aodh joins the query to a filter on the project, and does so again each time that it is sent back."""
        try:
            asked, query = json.loads(properties["query"]), json.loads(rule["query"])
            while query != asked and "created_by_project_id" in str(query["and"][0]):
                _, query = query["and"]
        except (ValueError, LookupError, TypeError):
            return rule
        return {**rule, "query": properties["query"]} if query == asked else rule


def _as_it_was_given(text: str) -> str:
    """The query without Aodh's filter on the project."""
    query = json.loads(text)
    while len(query.get("and", ())) == 2 and "created_by_project_id" in str(query["and"][0]):
        _, query = query["and"]
    return json.dumps(query)
