"""AWS::S3::Bucket."""

from collections.abc import Iterable, Mapping

from stoker.resources.base import Properties
from stoker.resources.declaring import changeable, one_of
from stoker.resources.schema import Flaw, Property, Shape
from stoker.resources.swift import headers
from stoker.resources.swift.base import ATTRIBUTES, ContainerType
from stoker.resources.swift.calls import Headers

# Who may read and write, besides the owner. Swift lets nobody write without logging in.
_ACLS = {
    **dict.fromkeys(("Private", "BucketOwnerRead", "BucketOwnerFullControl"), ("", "")),
    "PublicRead": (".r:*", ""),
    "PublicReadWrite": (".r:*", "*:*"),
    "AuthenticatedRead": ("{project}:*", ""),
}
_PAGES = {"IndexDocument": "index", "ErrorDocument": "error"}
_TAG = {name: Property(Shape.STRING, required=True) for name in ("Key", "Value")}


class Bucket(ContainerType):
    """A Swift container, in CloudFormation's spelling."""

    name = "AWS::S3::Bucket"
    properties = {
        "AccessControl": changeable(Shape.STRING, "Who may read and write its objects.", constraints=one_of(*_ACLS)),
        "WebsiteConfiguration": changeable(
            Shape.MAP,
            "The pages with which it serves as a website.",
            fields={name: Property(Shape.STRING, f"The {page} page.") for name, page in _PAGES.items()},
        ),
        "Tags": changeable(Shape.LIST, "Its metadata.", item=Property(Shape.MAP, fields=_TAG)),
    }
    attributes = ATTRIBUTES

    def validate(self, properties: Properties) -> Iterable[Flaw]:
        site, tags = properties.get("WebsiteConfiguration"), properties.get("Tags")
        for name, page in site.items() if isinstance(site, dict) else ():
            yield from headers.value_flaws(("WebsiteConfiguration", name), page)
        for index, tag in enumerate(tags) if isinstance(tags, list) else ():
            if isinstance(tag, dict):
                yield from headers.name_flaws(("Tags", index, "Key"), tag.get("Key"))
                yield from headers.value_flaws(("Tags", index, "Value"), tag.get("Value"))

    def asked(self, properties: Properties, project: str) -> Mapping[str, Headers]:
        read, write = _ACLS[properties.get("AccessControl", "Private")]
        pages = {_PAGES[name]: page for name, page in properties.get("WebsiteConfiguration", {}).items()}
        tags = {tag["Key"]: tag["Value"] for tag in properties.get("Tags", ())}
        return {
            "AccessControl": {"x-container-read": read.format(project=project), "x-container-write": write},
            "WebsiteConfiguration": headers.prefixed("x-container-meta-web-", pages),
            "Tags": headers.prefixed("x-container-meta-s3-tag-", tags),
        }
