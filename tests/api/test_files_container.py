"""A request's files come from the caller's Swift container."""

import json
import uuid

import pytest
from heatclient import exc

from stoker.model.limits import Limits
from stoker.sandbox import Fault
from tests.support import attr, hot, outputs, param, res

ROOT = hot({"child": res("My::Child")}, outputs=outputs(said=attr("child", "said")))
CHILD = hot({}, parameters={"to": {"type": "string"}}, outputs=outputs(said=[{"get_file": "note.txt"}, param("to")]))
FILES = {
    "env/prod.yaml": "resource_registry: {My::Child: lib/child.yaml}\nparameter_defaults: {to: all}",
    "lib/child.yaml": json.dumps(CHILD),
    "note.txt": "héllo \ufffd",
    "lib/note.txt": "Heat does not look here",
    "empty": "",
}


class Container:
    def __init__(self, cloud):
        self._cloud, self.name, self._held = cloud, f"files-{uuid.uuid4().hex[:8]}", set()
        self.fields = {"files_container": self.name, "environment_files": ["env/prod.yaml"]}
        cloud.request("object-store", "PUT", f"/{self.name}")

    def put(self, files):
        for name, text in files.items():
            assert self._cloud.request("object-store", "PUT", f"/{self.name}/{name}", text)[0] == 201
        self._held |= set(files)

    def delete(self):
        for path in (*(f"/{it}" for it in self._held), ""):
            self._cloud.request("object-store", "DELETE", f"/{self.name}{path}")


@pytest.fixture
def container(cloud, stacks):
    (made := Container(cloud)).put(FILES)
    yield made
    made.delete()


@pytest.mark.lab
def test_each_request_reads_the_container_and_later_ones_use_the_stored_files(stack, heat, container):
    assert heat.stacks.validate(template=ROOT, **container.fields)["Environment"]["parameter_defaults"] == {"to": "all"}
    assert heat.stacks.preview(stack_name=stack.name, template=ROOT, **container.fields).resources
    assert stack.create(ROOT, **container.fields).outputs()["said"] == [FILES["note.txt"], "all"]
    assert heat.stacks.files(stack.address) == FILES

    container.put({"note.txt": "new"})
    assert heat.stacks.preview_update(stack.address, template=ROOT, **container.fields)["resource_changes"]
    assert stack.update(files_container=container.name).outputs()["said"] == ["new", "all"]
    assert stack.update(ROOT, {"note.txt": "sent"}, **container.fields).outputs()["said"] == ["sent", "all"]

    container.delete()
    assert stack.update(environment={"parameter_defaults": {"to": "you"}}).outputs()["said"] == ["sent", "you"]


def test_a_container_that_cannot_be_read_is_refused_with_the_cause(stack, heat, container, sandbox):
    with pytest.raises(exc.HTTPNotFound, match="no Swift container 'absent'"):
        stack.create(ROOT, files_container="absent")
    with pytest.raises(exc.HTTPBadRequest, match="cannot hold a '/'"):
        stack.create(ROOT, files_container="../other")
    for status, refusal in {403: exc.HTTPForbidden, 500: exc.HTTPServiceUnavailable}.items():
        sandbox.inject(Fault(service="object-store", path="*/note.txt", status=status, times=None))
        with pytest.raises(refusal):
            stack.create(ROOT, **container.fields)
        sandbox.clear_faults()
    container.put({"big": "x" * (Limits().max_file_bytes + 1)})
    with pytest.raises(exc.HTTPBadRequest, match="/big: the object is past the limit max_file_bytes"):
        stack.create(ROOT, **container.fields)

    assert list(heat.stacks.list()) == []
