"""OS::Barbican::GenericContainer, CertificateContainer and RSAContainer."""

from collections.abc import Iterable
from typing import ClassVar

from stoker.cloud import Document
from stoker.model.records import Copy
from stoker.model.values import Value
from stoker.resources.barbican import base
from stoker.resources.base import Attributes, Properties
from stoker.resources.declaring import SHOW, entries
from stoker.resources.schema import Attribute, Flaw, Property, Shape


def _secret(description: str, *, required: bool = False) -> Property:
    return Property(Shape.STRING, description, required=required, refers="barbican.secret")


_PRIVATE_KEY = {
    "private_key_ref": _secret("The secret that has the private key."),
    "private_key_passphrase_ref": _secret("The secret that has that key's passphrase."),
}


class Container(base.BarbicanType):
    collection = base.CONTAINERS
    sort: ClassVar[str]
    attributes = {
        "status": base.STATUS,
        "container_ref": Attribute("Its URL.", fresh=True),
        "secret_refs": Attribute("The URLs of its secrets, by their names in it.", depends=None),
        "consumers": Attribute("Those who have said that they use it.", live=True),
        "show": SHOW,
    }

    def members(self, properties: Properties) -> list[tuple[Value, Value]]:
        """The name and the URL of each secret."""
        return [(name.removesuffix("_ref"), ref) for name, ref in properties.items() if name != "name"]

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        refs = [ref for _, ref in self.members(properties) if isinstance(ref, str)]
        if len(set(refs)) < len(refs):
            yield Flaw((), "a container can have each secret only once")

    def fields(self, properties: Properties, physical_name: str) -> Document:
        refs = [{"name": name, "secret_ref": ref} for name, ref in self.members(properties)]
        return {"name": properties.get("name", physical_name), "type": self.sort, "secret_refs": refs}

    def misfits(self, copy: Copy, live: Document) -> Iterable[str]:
        asked = self.fields(copy.properties, live["name"] or "")
        return [field for field, value in asked.items() if not self.holds(field, value, live[field])]

    def read_attributes(self, copy: Copy, live: Document) -> Attributes:
        return {**super().read_attributes(copy, live), "secret_refs": base.members(live)}


class GenericContainer(Container):
    """Any secrets, each under a name."""

    name = "OS::Barbican::GenericContainer"
    sort = "generic"
    properties = {
        "name": base.NAME,
        "secrets": Property(
            Shape.LIST,
            "Its secrets.",
            item=Property(
                Shape.MAP,
                fields={
                    "name": Property(Shape.STRING, "The secret's name in it.", required=True),
                    "ref": _secret("The secret.", required=True),
                },
            ),
        ),
    }

    def members(self, properties: Properties) -> list[tuple[Value, Value]]:
        return [(entry["name"], entry["ref"]) for entry in entries(properties.get("secrets"))]


class CertificateContainer(Container):
    """A certificate, and the secrets that go with it."""

    name = "OS::Barbican::CertificateContainer"
    sort = "certificate"
    properties = {
        "name": base.NAME,
        "certificate_ref": _secret("The secret that has the certificate."),
        "intermediates_ref": _secret("The secret that has the rest of its chain."),
        **_PRIVATE_KEY,
    }


class RSAContainer(Container):
    """The secrets of an RSA key pair."""

    name = "OS::Barbican::RSAContainer"
    sort = "rsa"
    properties = {"name": base.NAME, "public_key_ref": _secret("The secret that has the public key."), **_PRIVATE_KEY}
