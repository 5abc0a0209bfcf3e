"""The types, the table of services and the sandbox are written apart, and must agree."""

import pytest

from stoker.cloud.services import LOOKUPS, SERVICES
from stoker.resources.registry import built_in_names, find_type
from stoker.sandbox import services as simulated

KINDS = [find_type(name) for name in built_in_names()]
CALLED = sorted({kind.service for kind in KINDS if kind.service})


def referred_to(properties):
    for declared in properties:
        yield declared.refers
        yield from referred_to([*(declared.fields or {}).values(), *filter(None, [declared.item])])


def test_the_services_that_types_call_are_those_in_the_table_and_those_that_the_sandbox_has():
    """Stoker calls Heat only to import a stack."""
    assert CALLED == sorted(SERVICES.keys() - {"orchestration"}) == sorted(simulated.SERVICES)


@pytest.mark.parametrize("service", CALLED)
def test_the_sandbox_answers_a_service_at_its_root_and_serves_its_probe(sandbox, service):
    known = SERVICES[service]

    assert sandbox.endpoint(service).endswith(known.root)
    assert sandbox.request(service, "GET", known.probe, headers=known.headers).status in (200, 204, 403)


def test_every_look_up_that_a_type_names_is_in_the_table():
    named = {it for kind in KINDS for it in (kind.lookup, *referred_to(kind.properties.values())) if it}

    assert named - LOOKUPS.keys() == set()


def test_no_two_services_share_the_name_of_a_look_up_or_of_a_quota():
    names = [name for it in SERVICES.values() for name in (*it.lookups, *(quota.name for quota in it.quotas))]

    assert len(names) == len(set(names))
