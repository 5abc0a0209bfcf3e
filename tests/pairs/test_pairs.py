"""The quick part of `make pairs`, and tests of its oracle."""

import pytest

from tests.pairs.contents import differences
from tests.pairs.drafts import Draft
from tests.pairs.generator import pair_of, shrunk
from tests.pairs.trial import Pair, Result, created, try_pair
from tests.support import port, ref, res, volume

FOUND_A_FAULT = [
    270,
    2257,
    2509,
    2917,
    3349,
    3793,
    3848,
    4418,
    4528,
    5267,
    5697,
    6551,
    6836,
    7167,
    8642,
    9213,
    9792,
    10786,
    10789,
    10900,
    14132,
    16117,
    17824,
]
"""A change to the generator gives these seeds other pairs, which does no harm."""


@pytest.mark.parametrize("seed", [*range(30), *FOUND_A_FAULT])
def test_an_update_between_valid_templates_leaves_what_a_create_would(seed):
    outcome = try_pair(*pair_of(seed))

    assert outcome.result in (Result.HOLDS, Result.REFUSED), outcome


def test_a_seed_decides_its_pair():
    assert pair_of(3)[0] == pair_of(3)[0]


def test_the_comparison_sees_a_field_a_reference_and_an_object():
    groups = {name: res("OS::Neutron::SecurityGroup") for name in ("one", "other")}
    first = Draft({**groups, "nic": port(security_groups=[ref("one")]), "data": volume()})
    second = Draft({**groups, "nic": port(security_groups=[ref("other")], admin_state_up=False)})

    assert sorted(differences(created(first), created(second))) == [
        "data should not be there",
        "nic: admin_state_up is True, not False",
        "nic: security_groups is ['one'], not ['other']",
    ]


def test_a_pair_is_shrunk_to_what_decides_its_result():
    rest = {"nic": port(), "net": res("OS::Neutron::Net")}
    pair = Pair(Draft({**rest, "data": volume(size=2, name="a")}), Draft({**rest, "data": volume(size=1, name="a")}))

    small, outcome = shrunk(pair, try_pair(pair))

    assert (outcome.result, small.after.resources) == (Result.REFUSED, {"data": volume(size=1)})
