"""What the Python API sets up for one command, on a simulated process's disk and wire."""

from stoker import Source
from stoker.inputs.files import read_source
from stoker.model.limits import Limits
from stoker.service.command.workspace import OwnLogin, Workspace
from tests.simulation.disk import Disk
from tests.simulation.trees import TOP
from tests.simulation.wire import Wire

NAME = "simulated"


def workspace_of(scene, process):
    login = OwnLogin(lambda: Wire(scene, process))
    return Workspace(Disk(scene, process), scene.folder / "locks", login, scene.timeline, scene.own_random(), Limits())


def given_of(scene, tree):
    for name, text in tree.files().items():
        (scene.folder / name).write_text(text)
    return read_source(Source(scene.folder / TOP, parameters=tree.parameters()), Limits())
