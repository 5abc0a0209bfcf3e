"""What the Python API sets up for one command, on a simulated process's disk and wire."""

from stoker.cloud import Cloud
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.world import World
from stoker.model.ids import new_id
from stoker.model.limits import Limits
from stoker.model.records import Input, Root
from stoker.runner.command import LocalRunner
from stoker.service.common import find_stack
from stoker.service.common.planning import make_plan, stored_input
from stoker.store import LOCAL
from tests.simulation.disk import Disk
from tests.simulation.trees import TOP
from tests.simulation.wire import Wire

NAME = "simulated"


class Invocation:
    def __init__(self, scene, process):
        self.store, clock, random = Disk(scene, process), scene.timeline, scene.own_random()
        self.runner = LocalRunner(self.store, scene.folder / "locks")
        root = find_stack.root_named(scene.store, NAME)
        new = Root(id=new_id(random), project=LOCAL, name=NAME, cloud=Wire.name, created=clock.now())
        self.ledger = self.runner.load(root) if root else Ledger(new)
        self.new_world = lambda: World(Cloud(Wire(scene, process), clock), clock, random, Limits())
        self.world = self.new_world()

    async def plan(self, tree, options):
        settled = stored_input(self.store, self.ledger.root, self.ledger.root.settled_input)
        return await make_plan(self.world, self.ledger, tree and input_of(tree), settled, options)


def input_of(tree):
    return Input(TOP, tree.files(), (), tree.parameters())
