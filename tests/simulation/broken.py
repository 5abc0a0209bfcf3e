"""How a run says that a promise is broken."""


class Broken(Exception):
    pass


def require(holds, complaint):
    if not holds:
        raise Broken(complaint)
