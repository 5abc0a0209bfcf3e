"""What the suite must be told about a type."""

from dataclasses import KW_ONLY, dataclass, field

from stoker.resources.registry import find_type
from tests.support import hot, param, res

SUBJECT = "it"


def named(suffix):
    """A name that no other test has, on a shared cloud too."""
    return {"list_join": ["-", [param("OS::stack_name"), suffix]]}


@dataclass(frozen=True)
class Case:
    """A type may have several, which between them give every property."""

    type: str
    least: dict
    """The fewest properties that it can be made with."""
    more: dict = field(default_factory=dict)
    """Laid over those. The tests start from this."""
    _: KW_ONLY
    update: dict = field(default_factory=dict)
    """Other values, which are set in place."""
    replace: dict = field(default_factory=dict)
    """Other values, which replace it."""
    needs: dict = field(default_factory=dict)
    """The resources that it refers to."""
    shows: dict = field(default_factory=dict)
    """The values of some attributes."""
    null: tuple = ()
    """The attributes that have no value."""
    unseen: tuple = ()
    """The keys of `update` in which no check can find drift, as the service does not show them."""
    one_way: tuple = ()
    """The keys of `update` that the service cannot put back."""
    permanent: bool = False
    """It has no object of its own that could go missing."""
    leaves: tuple = ()
    """The kinds of object that its delete leaves on purpose."""
    external: bool = True
    """Its id alone finds it."""
    sdk: str = ""
    """openstacksdk's class for its object, as `module:name`."""
    beyond_sdk: tuple = ()
    """The fields that the service's API reference has, and that class has not."""
    admin: bool = False
    """It needs an administrator, though its type does not."""
    lab: bool = True
    """If not, the lab has the service but cannot do this."""
    label: str = ""

    @property
    def kind(self):
        return find_type(self.type)

    def resources(self):
        return self.template()["resources"].values()

    def bare(self):
        return hot(self.needs)

    def template(self, changes=None, *, least=False, **sections):
        properties = self.least if least else {**self.least, **self.more, **(changes or {})}
        return hot({**self.needs, SUBJECT: res(self.type, **properties)}, **sections)
