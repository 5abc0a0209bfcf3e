"""The use case: find the objects, write their template, and adopt them if asked to."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from stoker.cloud import Cloud, CloudError
from stoker.engine.actions.check import look_at
from stoker.engine.state.ledger import Ledger
from stoker.engine.state.options import Adopt
from stoker.from_heat.history import SERVICE
from stoker.from_heat.reader import objects_in_stacks
from stoker.inputs.new_folder import write_files
from stoker.model.errors import InputError, Problem, listed
from stoker.model.records import Copy, Input, Verb
from stoker.model.redacted import Redacted
from stoker.resources.existing import ProjectReader
from stoker.resources.registry import find_type
from stoker.runner.adoption import adopt_tree
from stoker.service.command.generate.choosing import with_what_they_need
from stoker.service.command.generate.inventory import Inventory
from stoker.service.command.generate.writing import Writer
from stoker.service.command.workspace import Workspace
from stoker.service.common.find_stack import check_name
from stoker.template import Bundle

TEMPLATE = "template.yaml"

_Owned = tuple[str, str, str]
"""A resource's type, its object's id, and its stack."""


class GeneratedResource(Struct, frozen=True):
    path: str
    type: str
    id: str


class Generated(Struct, frozen=True):
    template: Path
    resources: tuple[GeneratedResource, ...]
    warnings: tuple[Problem, ...]


class NewTemplate(Redacted, frozen=True):
    text: str
    resources: tuple[GeneratedResource, ...]
    warnings: tuple[Problem, ...]
    refusals: tuple[Problem, ...] = ()
    """Why its objects were not adopted, though that was asked for."""

    def write(self, folder: Path) -> Generated:
        """It is written even if the adoption was refused, which is raised afterwards."""
        write_files(folder, {TEMPLATE: self.text})
        if self.refusals:
            raise InputError(*self.refusals)
        return Generated(folder / TEMPLATE, self.resources, self.warnings)


async def generate(
    workspace: Workspace,
    ids: Sequence[str] = (),
    *,
    everything: bool = False,
    adopt_as: str | None = None,
    file: str = f"/{TEMPLATE}",
) -> NewTemplate:
    """A template of existing objects and what they need. `adopt_as` names a new stack, which knows it as `file`."""
    _check_request(workspace, ids, everything, adopt_as)
    cloud = Cloud(workspace.login.transport(), workspace.clock)
    try:
        project_id, _ = await cloud.account()
        in_heat, warnings = await _in_heat(cloud, adopting=bool(adopt_as))
        owners = _by_object([*in_heat, *_recorded(workspace, cloud.name, project_id)])
        project, inventory = ProjectReader(cloud, project_id, {held for _, held in owners}), Inventory(owners)
        await inventory.read(project, ids)
        named = [*inventory.named(ids), *(inventory.everything() if everything else ())]
        if not named:
            raise InputError(Problem("the project has no object that is in no stack", hint="Check --cloud."))
        writer = Writer(inventory, with_what_they_need(inventory, named))
        text = await writer.template(project)
    except CloudError as error:
        raise InputError(Problem(f"cannot read the project: {error}", hint="Nothing was written.")) from None
    warnings += [Problem(f"{listed(names)}: {warning}") for warning, names in writer.warnings().items()]
    for service, outage in inventory.outages.items():
        warnings.append(Problem(f"any objects of {service} are left out, since it could not be read: {outage}"))
    if everything and inventory.unread_services:
        warnings.append(Problem(f"any objects of {', '.join(inventory.unread_services)} are left out"))
    refusals: tuple[Problem, ...] = ()
    if adopt_as:
        objects = {name: {"id": it.existing.id, "names": writer.resolved(it)} for it, name in writer.names.items()}
        try:
            warnings += await _adopt(workspace, adopt_as, Input(file, {file: text}), Adopt(objects))
        except InputError as error:
            refusals = error.problems
    resources = (GeneratedResource(name, it.kind.name, it.existing.id) for it, name in writer.names.items())
    return NewTemplate(text, tuple(sorted(resources, key=lambda it: it.path)), tuple(warnings), refusals)


def _check_request(workspace: Workspace, given: Sequence[str], everything: bool, adopt_as: str | None) -> None:
    if not (given or everything):
        raise InputError(Problem("no object is named", hint="Give their ids, or --all for the whole project."))
    if adopt_as is not None:
        check_name(adopt_as)
        if workspace.stacks.named(adopt_as):
            hint = "Choose another name. To add one object to that stack, use `stoker adopt`."
            raise InputError(Problem(f"there is a stack '{adopt_as}' already", hint=hint))


async def _in_heat(cloud: Cloud, *, adopting: bool) -> tuple[list[_Owned], list[Problem]]:
    """The objects of Heat's stacks, and a warning if Heat does not say which those are."""
    try:
        found = await objects_in_stacks(cloud) if await cloud.endpoint(SERVICE) else []
    except CloudError as error:
        message = f"cannot tell which objects are in Heat's stacks: {error}"
        if adopting:
            hint = "Nothing was written. Try again later, or without --adopt-as."
            raise InputError(Problem(message, hint=hint)) from None
        return [], [Problem(message, hint="The template may have some of them.")]
    return [(kind, held, f"Heat's stack {stack}") for stack, kind, held in found], []


def _recorded(workspace: Workspace, cloud_name: str, project: str) -> Iterator[_Owned]:
    """Another name in clouds.yaml may lead to the same project."""
    for root, copy in workspace.store.search(workspace.stacks.own, Copy):
        may_be_here = root.cloud in (cloud_name, "") or (root.account and root.account[0] == project)
        if copy.id and not copy.external and may_be_here:
            yield copy.kind, copy.id, f"the stack {root.name}"


def _by_object(owned: Iterable[_Owned]) -> dict[tuple[bool, str], str]:
    """Heat shows a type by its name in the template, which an environment may have mapped to any type."""
    owners = {}
    for name, held, owner in owned:
        kind = find_type(name)
        for is_attachment in [kind.attachment] if kind else [False, True]:
            owners[is_attachment, held] = owner
    return owners


async def _adopt(workspace: Workspace, name: str, wanted: Input, mode: Adopt) -> list[Problem]:
    """Returns the warnings. What a check would find is not recorded, so the next plan is empty."""
    world = await workspace.world(root := await workspace.new_root(name))
    ledger = Ledger(root)
    entry = replace(workspace.runner.new_entry(Verb.ADOPT, None), reached=1)
    hint = f"Nothing was adopted. {wanted.template} is written, and `stoker adopt` takes its objects one by one."
    async with workspace.adopting(ledger, world.cloud, wanted, entry):
        warnings = await adopt_tree(workspace.store, world, ledger, Bundle(wanted, workspace.limits), mode, hint=hint)
        findings = await look_at(world, ledger, list(ledger.copies.values()))
    advice = "A heal would act on that."
    return [*warnings, *(Problem(f"{it.path} is {it.finding}: {it.detail}", hint=advice) for it in findings.values())]
