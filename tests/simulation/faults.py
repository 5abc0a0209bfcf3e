"""What can go wrong during an operation, and when it does."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from stoker.sandbox import Fault

POINTS = BEFORE_COMMIT, AFTER_COMMIT, BEFORE_WRITE, AFTER_WRITE = (
    "before a commit",
    "after a commit",
    "before a cloud write",
    "after a cloud write",
)
CRASH, PAUSE = "a crash", "a paused runner"


def is_write(request):
    return request.method != "GET"


def is_create(request):
    return request.method == "POST" and request.path.count("/") == 1


def _is_create_or_delete(request):
    """A key pair is deleted by its name, so no client can keep a late delete from hitting its successor."""
    is_delete = request.method == "DELETE" and request.path.count("/") == 2
    return is_create(request) or (is_delete and "keypairs" not in request.path)


def _is_build(request):
    return is_create(request) and request.path in ("/servers", "/volumes")


@dataclass(frozen=True)
class Mishap:
    """What befalls some requests in a row."""

    strikes: Callable
    fault: Fault | None = None
    times: tuple[int, ...] = (1,)
    lateness: float = 0
    """The request lands up to this long after its sender has given up on it."""
    is_harmless: bool = False
    """The operation must complete all the same."""
    is_outage: bool = False
    """Something in front of the service answers 404 to every request."""


def _outage(service):
    return Mishap(lambda it: it.service == service, times=(1, 2, 3, 5, 10, 30, 10_000), is_outage=True)


MISHAPS = {
    "a lost reply": Mishap(is_write, Fault(lose_reply=True), is_harmless=True),
    "a lost read": Mishap(lambda it: not is_write(it), Fault(lose_reply=True), (1, 2), is_harmless=True),
    "a request that lands late": Mishap(_is_create_or_delete, lateness=3, is_harmless=True),
    "400": Mishap(is_write, Fault(status=400)),
    "409": Mishap(is_write, Fault(status=409), (1, 2, 20)),
    "429": Mishap(lambda _: True, Fault(status=429, retry_after=1), (1, 3), is_harmless=True),
    "500": Mishap(lambda _: True, Fault(status=500), (1, 2, 60)),
    "504 after the work is done": Mishap(is_write, Fault(status=504, lose_reply=True), (1, 2, 20)),
    "an expired token": Mishap(lambda _: True, Fault(status=401), (10_000,)),
    "a create that ends in ERROR": Mishap(_is_build, Fault(ends_in_error=True)),
    **{f"an outage of {service}": _outage(service) for service in ("compute", "network", "block-storage")},
}
FAULTS = [*(f"{CRASH} {point}" for point in POINTS), PAUSE, *MISHAPS]


class Faults:
    """Those that are set for one operation."""

    def __init__(self, scene):
        self._scene = scene
        self.reached = Counter()
        self.may_fail = False
        self.have_struck = False
        self._traps = {}
        self._mishaps = {}

    def set_trap(self, point, after, effect=CRASH):
        """It springs when the point has been passed so many times."""
        self._traps[point, after] = effect

    def set_some(self, *, can_pause, crashes_only=False):
        random = self._scene.random
        for _ in range(random.choice([0, 1, 1, 2, 3])):
            if crashes_only or random.random() < 0.45:
                point, effect = random.choice(POINTS), PAUSE if can_pause and random.random() < 0.3 else CRASH
                self.set_trap(point, int(random.expovariate(1 / (6 if "commit" in point else 3))), effect)
            else:
                name = random.choice(list(MISHAPS))
                skip = int(random.expovariate(1 / random.choice([1, 4, 15] if MISHAPS[name].is_outage else [2])))
                self._mishaps[name] = range(skip, skip + random.choice(MISHAPS[name].times))

    def reach(self, process, point):
        effect = self._traps.get((point, self.reached[point]))
        self.reached[point] += 1
        if effect and process.is_alive and not process.was_paused:
            self._scene.occur("fault", f"{effect} {point}" if effect == CRASH else effect, process.name)
            self.have_struck = True
            process.kill() if effect == CRASH else process.pause()

    def strike(self, request):
        """The mishap that befalls this request, if any."""
        for name, due in self._mishaps.items():
            if (mishap := MISHAPS[name]).strikes(request):
                self.reached[name] += 1
                if self.reached[name] - 1 in due:
                    if self.reached[name] - 1 == due.start:
                        self._scene.occur("fault", name, f"{request.method} {request.path}, up to {len(due)} times")
                    self.have_struck = True
                    self.may_fail |= not mishap.is_harmless
                    return mishap
        return None
