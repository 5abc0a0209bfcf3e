"""The steps in which the command and the server meet on one stack."""

import asyncio

from stoker import InputError
from stoker.model.records import Progress, Terms, Verb
from stoker.service.command import operations
from stoker.store import Projects
from tests.simulation import promises
from tests.simulation.broken import require
from tests.simulation.door import PUBLIC_URL
from tests.simulation.faults import POINTS
from tests.simulation.invocation import NAME, given_of, workspace_of


async def overwrite_an_edit(user):
    """A nested stack gets one more part by its own id. A command takes that away, and no rollback brings it back."""
    name = await user.part_of_kind("nested")
    original, edited = user.tree, _with_a_part_in(user, name)
    server, stack_id = user.turn_to("server"), user.wishes.ids[name]

    async def edit():
        await server.edit(stack_id, edited, edited.top.parts[name].inner)
        return await server.outcome(stack_id)

    outcome, _ = await user.attempt(edit(), crashes_only=True)
    require(not outcome.failure, f"the edit failed: {outcome.failure}")
    await user.verify(edited, is_exact=True)
    user.turn_to("command")
    wanted = original if user.random.random() < 0.6 else user.edited(original)
    outcome, _ = await user.attempt(user.door.apply(wanted), crashes_only=True)
    require(not outcome.failure, f"it failed for no reason: {outcome.failure}")
    await user.verify(wanted, plan=user.door.plan, is_exact=True)
    user.turn_to("server")
    await user.roll_back(user.edited(wanted))
    user.scene.occur("mixed", "a rollback after a command has overwritten an edit")


async def stop_the_server(user):
    """A command's apply takes the place of what the server has accepted, and the server does not go back to that."""
    asked = await _leave_a_request(user, "apply")
    wanted = user.random.choice([user.tree, asked, None]) or user.edited(asked)
    outcome, _ = await user.attempt(user.door.apply(wanted), crashes_only=True)
    require(not outcome.failure, f"it failed for no reason: {outcome.failure}")
    await _start_the_server(user)
    await user.verify(wanted, detours=[asked])


async def destroy_while_the_server_is_stopped(user):
    """The last step of a history."""
    await _leave_a_request(user, "destroy")
    await user.destroy()
    await _start_the_server(user)
    require(not user.door.root, "the destroyed stack has returned")
    promises.nothing_is_left(promises.contents(user.scene.sandbox))


async def kill_a_command(user):
    """Nobody runs it again at once. Every view shows it as interrupted, and then either door goes on."""
    random, tree, epoch = user.random, user.edited(user.tree), user.door.root.epoch
    with user.scene.operation() as faults:
        faults.set_trap(random.choice(POINTS), int(random.expovariate(1 / 2)))
        outcome = await user.turn_to("command").apply_once(tree, rollback=random.random() < 0.3)
    if outcome:
        require(not outcome.failure, f"it failed for no reason: {outcome.failure}")
        await user.verify(tree, plan=user.door.plan, is_exact=True)
        return
    await user.doors["server"].workers.stop(kills=True)
    await _start_the_server(user)
    is_unfinished = user.door.root.epoch > epoch and user.door.root.progress is Progress.IN_PROGRESS
    await _require_all_ended(user, "FAILED: interrupted" if is_unfinished else "")
    door = user.turn_to()
    if is_unfinished:
        user.scene.occur("mixed", f"the {door.name} goes on after a killed command")
    await user.recover(random.choice([user.tree, tree]), [tree])


async def time_a_command_out(user):
    """A guest in a nested stack never signals. The time-out may come before that guest's turn, too."""
    tree = user.edited(user.tree)
    tree.put(name := f"r{next(tree.serials)}", user.random.choice(["nested", "group"]), {"host": "awaited"})
    user.scene.guests.are_mute = True
    with user.scene.operation():
        outcome = await user.turn_to("command").apply(tree, timeout_minutes=user.random.uniform(0.1, 3) / 60)
    user.scene.guests.are_mute = False
    require("timed out" in outcome.failure, f"it did not time out: {outcome.failure}")
    await _require_all_ended(user, "FAILED")
    if f"{name}/" in outcome.failure:
        user.scene.occur("mixed", "a time-out in a nested stack")
    user.turn_to()
    await user.recover(user.tree, [tree])


async def suspend_and_resume(user):
    """Of the root or of a nested stack. Meanwhile a command may check it, and may not apply."""
    holders = [path for path, wish in user.wishes.items() if wish.kind == "stack"]
    stack_id = user.wishes.ids[user.random.choice(holders)] if holders and user.random.random() < 0.4 else None
    await _act(user, Verb.SUSPEND, stack_id)
    await _require_suspended(user)
    findings = await user.door.check()
    require(not findings, f"a check of a suspended stack finds {findings}")
    await _require_suspended(user)
    await _act(user, Verb.RESUME, stack_id)
    await user.verify(user.tree)


async def plan_during_an_operation(user):
    """Either door can plan while one is at work. That disturbs nothing, and the plan cannot be applied."""
    scene, tree, door = user.scene, user.edited(user.tree), user.turn_to()
    other, workspace, plan = user.edited(tree), workspace_of(scene, scene.outside), None
    with scene.operation():
        epoch, operation = door.root.epoch, asyncio.create_task(door.apply(tree))
        while door.root.epoch == epoch and not operation.done():
            await asyncio.sleep(0.01)
        await asyncio.sleep(user.random.expovariate(10))
        if door.root.progress is Progress.IN_PROGRESS:
            scene.occur("mixed", f"a plan while the {door.name} is at work", "of another tree")
            plan = await operations.plan(workspace, NAME, given_of(scene, other))
            require(plan.refusals, "the plan does not say that the stack is busy")
            await user.doors["server"].preview(other)
        outcome = await operation
    require(not outcome.failure, f"it failed for no reason: {outcome.failure}")
    if plan:
        refusal = await _refusal(operations.apply(workspace, plan, Terms(), PUBLIC_URL))
        require("has changed since this plan" in refusal, f"a stale plan was not refused as such: {refusal}")
    await user.verify(tree, plan=door.plan, is_exact=True)


def _with_a_part_in(user, name):
    """The new part comes first, so that the nested stack's output stays as it is."""
    tree = user.tree.copy()
    layout, new = tree.top.parts[name].inner, f"r{next(tree.serials)}"
    tree.put(new, user.random.choice(["port", "volume", "server"]), layout=layout, source="given")
    layout.parts = {new: layout.parts[new], **layout.parts}
    user.scene.tell(f"{name} is to get {layout} by its own id")
    return tree


async def _leave_a_request(user, work):
    """Stops the server in an update, or before that has begun, and turns to the command. Returns the update's tree."""
    random, server = user.random, user.turn_to("server")
    nested = [name for name, part in user.tree.top.parts.items() if part.kind == "nested"]
    with user.scene.operation():
        if nested and random.random() < 0.5:
            tree = _with_a_part_in(user, name := random.choice(nested))
            await server.edit(user.wishes.ids[name], tree, tree.top.parts[name].inner)
        else:
            await server.ask(tree := user.edited(user.tree), rollback=random.random() < 0.5)
        if random.random() < 0.8:
            await asyncio.sleep(random.expovariate(6))
        user.scene.tell("the server is stopped")
        await server.workers.stop(kills=random.random() < 0.5)
    await asyncio.sleep(0.1)  # What it has sent still lands.
    if user.scene.store.requested(Projects.ALL):
        user.scene.occur("mixed", f"a command's {work} takes the place of a request")
    user.turn_to("command")
    return tree


async def _start_the_server(user):
    """It must find nothing to do."""
    scene, workers = user.scene, user.doors["server"].workers
    before = scene.network.sent, user.door.root
    scene.tell("the server starts again")
    workers.start()
    await workers.idle()
    require((scene.network.sent, user.door.root) == before, "the server went to work, though nobody has asked it to")


async def _require_all_ended(user, of_the_root):
    """In the views of both doors. The root's status must have these words."""
    server = user.doors["server"]
    for name, statuses in (("command", user.doors["command"].statuses()), ("server", await server.statuses())):
        running = [it for it in statuses if "_IN_PROGRESS:" in it]
        require(not running, f"the command has ended, and the {name} still shows {running}")
        require(of_the_root in statuses[0], f"the {name} shows the stack as {statuses[0]}")


async def _act(user, verb, stack_id):
    outcome, _ = await user.attempt(user.turn_to("server").act(verb, stack_id), crashes_only=True)
    require(not outcome.failure, f"the {verb.lower()} failed: {outcome.failure}")


async def _require_suspended(user):
    sent = user.scene.network.sent
    outcome = await user.turn_to("command").apply(user.random.choice([user.tree, user.edited(user.tree)]))
    require("is suspended" in outcome.failure, f"a suspended stack did not refuse an apply: {outcome.failure}")
    require(user.scene.network.sent == sent, "a refused apply wrote to the cloud")
    user.scene.occur("mixed", "a suspended stack refuses an apply")


async def _refusal(work):
    try:
        await work
    except InputError as error:
        return str(error)
    return ""
