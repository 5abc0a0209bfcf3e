"""Aodh's types."""

TYPES = {
    "OS::Aodh::Alarm": "alarms",
    "OS::Aodh::CompositeAlarm": "alarms",
    "OS::Aodh::EventAlarm": "alarms",
    "OS::Aodh::GnocchiAggregationByMetricsAlarm": "gnocchi",
    "OS::Aodh::GnocchiAggregationByResourcesAlarm": "gnocchi",
    "OS::Aodh::GnocchiResourcesAlarm": "gnocchi",
    "OS::Aodh::LBMemberHealthAlarm": "alarms",
    "OS::Aodh::PrometheusAlarm": "alarms",
}
