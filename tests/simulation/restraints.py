"""What may keep a step from being carried out: a guard, or being another user. The user lifts it if it refuses."""

from tests.simulation.losses import COLLEAGUE, DATA_LOSS, OWNER


class Restraint:
    """None at all."""

    refusal = None
    """The words by which Stoker says that this is what stands in the way."""
    door = ""
    """The only one that has it."""

    def __init__(self, user):
        self._user = user

    async def impose(self):
        self._user.restraint = self

    def has_refused(self, outcome):
        return bool(self.refusal and self.refusal in outcome.failure)

    async def lift(self):
        pass


class Protection(Restraint):
    refusal = "protected"

    def __init__(self, user, paths=None):
        super().__init__(user)
        paths = sorted(paths or user.wishes)
        self._paths = user.random.sample(paths, min(len(paths), user.random.randint(1, 3)))

    async def impose(self):
        await super().impose()
        user = self._user
        for path in self._paths:
            await user.door.protect(path)
        user.scene.oracle.amend(protected=frozenset(self._paths))
        user.scene.tell(f"protected: {', '.join(self._paths)}")

    async def lift(self):
        for path in self._paths if self._user.door.root else ():
            await self._user.door.protect(path, clear=True)
        self._user.scene.oracle.amend(protected=frozenset())


class MaxDisruption(Restraint):
    refusal = "--max-disruption"
    door = "command"

    def __init__(self, user):
        super().__init__(user)
        user.door.max_disruption = user.random.choice(["none", "restart", "restart"])
        user.scene.tell(f"--max-disruption {user.door.max_disruption}")

    async def lift(self):
        self._user.door.max_disruption = DATA_LOSS


class Colleague(Restraint):
    """Another member of the project acts, who has none of the stack's key pairs."""

    refusal = "cannot be made with the key pair"

    def __init__(self, user):
        super().__init__(user)
        self._become(COLLEAGUE)

    async def lift(self):
        self._become(OWNER)

    def _become(self, member):
        self._user.scene.sandbox.user = member
        self._user.scene.oracle.amend(user=member)


RESTRAINTS = {"a protection": Protection, "--max-disruption": MaxDisruption, "a colleague": Colleague}


async def restrain_at_random(user):
    has_key_pair = any(wish.kind == "keypair" for wish in user.wishes.values())
    fit = {name: it for name, it in RESTRAINTS.items() if it.door in ("", user.door.name)}
    weights = [4 * has_key_pair if it is Colleague else 1 for it in fit.values()]
    if user.random.random() < (0.6 if has_key_pair else 0.35):
        [name] = user.random.choices(list(fit), weights)
        user.scene.occur("restraint", name, "it holds for this step")
        await fit[name](user).impose()
