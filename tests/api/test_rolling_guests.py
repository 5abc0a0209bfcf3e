"""Rolls and scalings of members whose guests have to answer."""

import pytest

from tests.api.driver import eventually
from tests.api.test_deployments import A_YEAR, answer, box, deployment, inputs, script
from tests.api.test_scaling import policy
from tests.support import attr, hot, moved, outputs, param, ref, res

UNIT = hot(
    {
        "box": box(user_data=param("edition")),
        "config": script(),
        "run": deployment(actions=["CREATE", "DELETE"]),
    },
    parameters={"edition": {"type": "string"}},
)
FILES = {"unit.yaml": UNIT}


def fleet(edition, size=2, rolling=None, **more):
    bounds = {"min_size": 1, "max_size": 9, "desired_capacity": size, "rolling_updates": rolling or {}}
    group = res("OS::Heat::AutoScalingGroup", resource=res("unit.yaml", edition=edition), **bounds)
    resources = {"group": group, "more": policy(1), "fewer": policy(-1), **more}
    return hot(resources, outputs=outputs(size=attr("group", "current_size")))


class Guests:
    """The agents on every server. Each job is taken once."""

    def __init__(self, stack, http):
        self._stack, self._http, self._seen = stack, http, set()

    def jobs(self):
        deployments = self._http.get("/software_deployments").json()["software_deployments"]
        servers = dict.fromkeys(it["server_id"] for it in deployments if it["status"] == "IN_PROGRESS")
        wanted = {it["config_id"] for it in deployments if it["status"] == "IN_PROGRESS"} - self._seen
        found = (self._http.get(f"/software_deployments/metadata/{it}").json()["metadata"] for it in servers)
        return [job for jobs in found for job in jobs if job["id"] in wanted]

    def take(self):
        self._seen.add((job := eventually(self.jobs)[0])["id"])
        return job

    def serve(self, stack=None, on_job=lambda job: None):
        """Answers until the stack is at rest. Returns the actions."""
        done = []

        def at_rest():
            for job in self.jobs():
                self._seen.add(job["id"])
                done.append(inputs(job)["deploy_action"])
                on_job(job)
                answer(job)
            return not (stack or self._stack).status().endswith("IN_PROGRESS")

        eventually(at_rest)
        return done


@pytest.fixture
def guests(stack, http):
    guests = Guests(stack, http)
    stack.begin_create(fleet("a"), FILES, timeout_mins=A_YEAR)
    guests.serve()
    yield guests
    stack.heat.stacks.delete(stack.address)
    guests.serve()


def members(stack):
    return [path for path in stack.ids() if path.count("/") == 1]


def roll(stack, template, **fields):
    return stack.begin_update(template, FILES, timeout_mins=A_YEAR, **fields)


def test_a_batch_waits_for_its_guest_and_for_the_last_word_of_the_one_it_replaces(stack, guests):
    before = stack.ids()
    roll(stack, fleet("b"))

    assert guests.serve() == ["CREATE", "DELETE", "CREATE", "DELETE"]
    assert len(moved(before, stack.wait("UPDATE_COMPLETE").ids())) == 4


def test_a_spare_is_configured_before_the_roll_and_unconfigured_after_it(stack, guests):
    roll(stack, fleet("b", rolling={"min_in_service": 2}))

    assert guests.serve() == ["CREATE", "CREATE", "DELETE", "CREATE", "DELETE", "DELETE"]
    assert len(members(stack.wait("UPDATE_COMPLETE"))) == 2


def test_a_guests_failure_stops_the_roll_and_no_signal_resumes_it(stack, guests):
    before = stack.ids()
    roll(stack, fleet("b"))
    job = guests.take()
    stack.signal("more", None)
    answer(job, deploy_status_code=1)
    stack.wait("UPDATE_FAILED").signal("more", None)

    assert stack.nested("group").status() == "UPDATE_FAILED"
    assert len({path.split("/")[1] for path in moved(before, stack.ids())}) == 1
    roll(stack, fleet("b"))
    guests.serve()
    assert stack.wait("UPDATE_COMPLETE").outputs()["size"] == 2


def test_a_scale_in_outlasts_a_restart_while_its_guest_leaves(stack, guests, served):
    stack.signal("fewer", None)
    job = guests.take()
    served.restart()
    answer(job)

    stack.nested("group").wait("UPDATE_COMPLETE")
    assert len(members(stack)) == 1
    assert stack.events(resource_name="fewer")[-1].resource_status == "SIGNAL_COMPLETE"


def test_a_member_that_is_being_healed_counts_towards_the_size(stack, guests):
    member = members(stack)[0]
    stack.mark(f"{member}/box")
    stack.nested(member).begin_update()
    job = guests.take()

    stack.signal("more", None)
    answer(job)

    guests.serve(stack.nested("group"))
    guests.serve(stack.nested(member))
    assert stack.outputs()["size"] == 3


def test_a_scale_in_takes_a_lost_member_and_waits_for_no_word_from_it(stack, guests, cloud):
    stack.signal("more", None)
    guests.serve(stack.nested("group"))
    lost = members(stack)[1]
    cloud.delete("server", stack.ids()[f"{lost}/box"])
    stack.act("check", "CHECK_FAILED").signal("fewer", None)

    assert guests.serve(stack.nested("group")) == ["DELETE"]
    assert lost not in members(stack)


def test_a_signal_during_an_update_does_not_cost_its_rollback_the_old_copies(stack, guests):
    before = stack.ids()
    template = fleet("b", gate=deployment(server=ref("box")), box=box(), config=script())
    template["resources"]["group"]["depends_on"] = "gate"
    roll(stack, template, disable_rollback=False)
    gate = guests.take()
    stack.signal("more", None)
    answer(gate)
    answer(guests.take())
    answer(guests.take())

    last = guests.take()
    answer(last, deploy_status_code=1)
    guests.serve()

    assert inputs(last)["deploy_action"] == "CREATE"
    assert stack.wait("ROLLBACK_COMPLETE").ids() == before
