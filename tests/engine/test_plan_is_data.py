"""Planning leaves the ledger as it was, and applying leaves the plan as it was. These drive the engine directly."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import closing
from random import Random

import pytest
from msgspec import Struct
from msgspec.structs import astuple

from stoker.cloud import Cloud, SandboxTransport
from stoker.engine.apply.applier import Applier
from stoker.engine.plan.planner import plan
from stoker.engine.state.events import Events
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Heal, Options
from stoker.engine.state.world import World
from stoker.model.guests import Signal
from stoker.model.limits import Limits
from stoker.model.records import Input, Mark, Root
from stoker.store import Draft, Store
from stoker.template import Bundle
from tests.support import attr, group, hot, outputs, ref, res, server

ROLLING = {"update_policy": {"rolling_update": {"min_in_service": 2, "max_batch_size": 1}}}
SUCCESS = {"id": "1", "numbered": True, "failed": False, "reason": "", "data": None}


class Engine:
    def __init__(self, sandbox, clock, store):
        cloud = Cloud(SandboxTransport(lambda: sandbox, clock), clock)
        self._world = World(cloud, clock, Random(1), Limits(), public_url="http://stoker.example")
        self._store = store
        self.ledger = Ledger(Root(id="root", project="p", name="s", cloud="sandbox", epoch=1))

    async def plan(self, template, **options):
        self._bundle = Bundle(Input("top.json", {"top.json": json.dumps(template)}), self._world.limits)
        self._options = Options(first_epoch=self.ledger.root.epoch + 1, **options)
        return await plan(self._world, self.ledger, self._bundle, self._options, quotas=True)

    async def apply(self, planned):
        """On a copy of the ledger that was planned on, as the runner does."""
        ledger = self.ledger = self.ledger.copy()
        ledger.journal = Draft(self._store, ledger.root)
        ledger.amend_root(epoch=self._options.first_epoch)
        applier = Applier(self._world, ledger, planned, self._options, Events(ledger, self._world.clock))
        assert await applier.run(self._bundle) == []
        ledger.amend_root(input="input", settled_input="input")

    def key_of(self, path):
        return next(key for key, copy in self.ledger.copies.items() if copy.path == path)


@pytest.fixture
def engine(sandbox, clock, tmp_path):
    with closing(Store(tmp_path / "state.db", tmp_path / "key")) as store:
        yield Engine(sandbox, clock, store)


def contents(value):
    """A deep copy of the containers, to compare later."""
    if isinstance(value, Ledger):
        return contents({name: it for name, it in vars(value).items() if name != "journal"})
    if isinstance(value, Struct) and type(value).__struct_config__.eq:
        return contents(astuple(value))
    if isinstance(value, Mapping):
        return {key: contents(it) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return [contents(it) for it in value]
    return set(value) if isinstance(value, set) else value


def servers(key):
    member = server(user_data=key, user_data_update_policy="REPLACE")
    return hot({"all": {**group(2, member), **ROLLING}}, outputs=outputs(ids=attr("all", "refs")))


@pytest.mark.parametrize("then", ["one", "two"], ids=["no change", "a roll with a spare member"])
def test_a_plan_and_the_ledger_that_it_was_made_on_outlast_its_apply(engine, then):
    async def run():
        await engine.apply(await engine.plan(servers("one")))
        ledger, as_it_was = engine.ledger, contents(engine.ledger)
        planned = await engine.plan(servers(then))
        assert (planned.unchanged is not None, bool(planned.hints.spares)) == (then == "one", then == "two")
        as_planned = contents(planned)
        await engine.apply(planned)
        assert (contents(planned), contents(ledger)) == (as_planned, as_it_was)
        assert (engine.ledger.root.outputs == ledger.root.outputs) == (then == "one")

    asyncio.run(run())


def test_the_plan_of_a_heal_does_not_leave_its_wait_for_a_fresh_signal_in_the_ledger(engine):
    reporter = {"handle": res("OS::Heat::WaitConditionHandle"), "host": server(user_data=attr("handle", "curl_cli"))}
    waiting = hot({**reporter, "wait": res("OS::Heat::WaitCondition", handle=ref("handle"), timeout=60)})

    async def run():
        await engine.apply(await engine.plan(hot(reporter)))
        engine.ledger.remember(Signal(key="1", copy=engine.key_of("handle"), **SUCCESS))
        await engine.apply(await engine.plan(waiting))
        engine.ledger.remember(Mark(engine.key_of("host")))
        as_it_was = contents(engine.ledger)
        planned = await engine.plan(waiting, mode=Heal())
        assert planned.changes["wait"].action == "update"
        assert contents(engine.ledger) == as_it_was

    asyncio.run(run())
