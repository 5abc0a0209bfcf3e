"""Holds the cloud's log of writes to the plans that the user was shown."""

from tests.simulation import disruption, order
from tests.simulation.effects import effects_of


class ShownPlans:
    def __init__(self, scene):
        self._scene = scene
        self._judged = 0

    def judge_new_writes(self):
        """After an operation, since only then is the path of each new object known. No plan shows a rollback."""
        scene, runs = self._scene, {}
        writes, self._judged = scene.network.writes[self._judged :], len(scene.network.writes)
        for write in writes:
            if write.consent.plan and not write.consent.is_rollback:
                runs.setdefault(write.consent.run, []).append(write)
        for run in runs.values():
            shown = run[0].consent
            effects = [it for write in run for it in effects_of(write, scene.oracle.paths)]
            for seen in (*disruption.judge(shown, effects), *order.judge(shown, effects)):
                scene.occur("plan", seen)
