"""The ways in which the same files reach one stack: the command's, and those of Heat's two clients."""

from heatclient.common import template_utils

from stoker import Source
from tests.support import actions


class Doors:
    def __init__(self, stoker, stack, sdk, folder):
        self.stoker, self.stack, self.sdk, self.folder = stoker, stack, sdk, folder

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def bring(self, door):
        """Makes or updates the stack, and returns the paths whose objects are new."""
        before = self.ids()
        if door == "command":
            self.stoker.apply(self.plan())
            self.stack.id = self.stoker.show(self.stack.name).id
        elif self.stack.id:
            self.stack.update(**self.body(door))
        else:
            self.stack.create(**self.body(door))
        return {path for path, it in self.ids().items() if before.get(path) != it}

    def foreseen(self, door):
        """What an update would touch. Like Heat's, a preview lists every holder, so those do not count."""
        if door == "command":
            return set(actions(self.plan()))
        changes = self.stack.heat.stacks.preview_update(self.stack.address, show_nested=True, **self.body(door))
        touched = (its for verb, its in changes["resource_changes"].items() if verb != "unchanged")
        return {it["resource_name"] for its in touched for it in its if "nested_stack_id" not in it}

    def plan(self):
        return self.stoker.plan(self.stack.name, Source(self.folder / "top.yaml", self._environments()))

    def ids(self):
        return self.stack.ids() if self.stack.id else {}

    def body(self, door):
        top, environments = str(self.folder / "top.yaml"), self._environments()
        if door == "openstacksdk":
            body = self.sdk.orchestration.read_env_and_templates(top, environment_files=environments)
            return body | {"files": _texts(body.get("files", {}))}
        files, template = template_utils.get_template_contents(top)
        listed = []
        more, merged = template_utils.process_multiple_environments_and_files(environments, env_list_tracker=listed)
        return {"template": template, "files": _texts(files | more), "environment": merged, "environment_files": listed}

    def _environments(self):
        return [str(it) for it in self.folder.glob("env.yaml")]


def _texts(files):
    return {key: it.decode() if isinstance(it, bytes) else it for key, it in files.items()}
