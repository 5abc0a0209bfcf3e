"""AWS::IAM::User, AWS::IAM::AccessKey and OS::Heat::AccessPolicy. `service/guests/policies.py` enforces them."""

from collections.abc import Iterator

from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.base import Attributes, Context, Properties, ResourceType, StepFailed
from stoker.resources.declaring import TEXT, changeable, echoes
from stoker.resources.roles import Callback, Sibling
from stoker.resources.schema import Attribute, Flaw, Property, Shape, Widening

_NO_SHOW = Attribute("Always null.")
_NO_POLICY = Widening(
    "let its keys read every resource of the stack", "Name a policy, or leave the property out.", may_be_written=True
)


class AccessPolicy(ResourceType):
    """The resources whose metadata a user's keys may read. Its reference is its name."""

    name = "OS::Heat::AccessPolicy"
    properties = {"AllowedResources": changeable(Shape.LIST, "Their names in this stack.", required=True, item=TEXT)}
    attributes = {"show": _NO_SHOW}

    def siblings(self, properties: Properties) -> Iterator[Sibling]:
        return _named(properties, "AllowedResources")

    def reference(self, copy: Copy) -> Value:
        return copy.name

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}


class User(ResourceType):
    """The owner of access keys, which may read what all its policies allow. Without any, that is its whole stack."""

    name = "AWS::IAM::User"
    properties = {
        "Policies": changeable(
            Shape.LIST,
            "The names of access policies in this stack. As in Heat, a policy document is without effect.",
            if_empty=_NO_POLICY,
        ),
        "Path": Property(Shape.STRING, "Taken, as in Heat, and without effect."),
        "Groups": Property(Shape.LIST, "Taken, as in Heat, and without effect."),
        "LoginProfile": Property(
            Shape.MAP, "Not supported.", secret=True, fields={"Password": Property(Shape.STRING, "Not supported.")}
        ),
    }
    attributes = {"show": _NO_SHOW}

    def unsupported(self, properties: Properties) -> Iterator[Flaw]:
        if properties.get("LoginProfile"):
            message = "LoginProfile is not supported, since Keystone does not have this user"
            yield Flaw(("LoginProfile",), message, "Use an AWS::IAM::AccessKey, or OS::Keystone::User.")

    def siblings(self, properties: Properties) -> Iterator[Sibling]:
        return _named(properties, "Policies", AccessPolicy.name)

    def foresee(self, wanted: Properties) -> Attributes:
        return {"show": None}


class AccessKey(ResourceType):
    """A guest's credential, with which the cfn-tools sign their calls. Its reference is the access key's id."""

    name = "AWS::IAM::AccessKey"
    adoptable = False
    properties = {"UserName": Property(Shape.STRING, "The reference of a user in this stack.", required=True)}
    attributes = {
        **echoes(UserName="Its user."),
        "SecretAccessKey": Attribute("The secret key.", secret=True, fresh=True),
        "show": _NO_SHOW,
    }

    def callback(self, properties: Properties, verb: str) -> Callback:
        return Callback.WANTED if verb == "CREATE" else Callback.NONE

    def foresee(self, wanted: Properties) -> Attributes:
        return {"UserName": wanted.get("UserName"), "show": None}

    async def create(self, context: Context) -> str:
        name = context.copy.properties["UserName"]
        if not ((user := context.peer(name)) and is_user_of(context.copy, user)):
            raise StepFailed(f"its stack has no user '{name}'. Give the reference of an {User.name}")
        return (await context.guests.credential()).key

    async def finish(self, context: Context) -> Attributes:
        return {**self.foresee(context.copy.properties), "SecretAccessKey": (await context.guests.credential()).secret}


def is_user_of(key: Copy, other: Copy) -> bool:
    """An external user has no policies on record, so it cannot own a key."""
    is_user = other.kind == User.name and not other.external
    return is_user and (other.stack, other.id) == (key.stack, key.properties.get("UserName"))


def _named(properties: Properties, name: str, kind: str = "") -> Iterator[Sibling]:
    listed = properties.get(name)
    for index, item in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(item, str):
            yield Sibling((name, index), item, kind)
