from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance


class TestSwift(Conformance):
    cases = [
        Case(
            "OS::Swift::Container",
            {},
            {
                "name": named("a é?#%"),
                "X-Container-Read": ".referrer : *, .rlistings",
                "X-Container-Write": "a:b",
                "X-Container-Meta": {"Web_Index": "é.html", "size": 1},
                "X-Account-Meta": {"owner": "a"},
                "PurgeOnDelete": False,
            },
            update={
                "X-Container-Read": ".r:*.example.org",
                "X-Container-Write": "",
                "X-Container-Meta": {"size": 2},
                "X-Account-Meta": {"owner": "b"},
                "PurgeOnDelete": True,
            },
            replace={"name": named("b")},
            shows={"ObjectCount": "0", "BytesUsed": "0"},
            unseen=("PurgeOnDelete",),
        ),
        Case(
            "AWS::S3::Bucket",
            {},
            {
                "AccessControl": "PublicReadWrite",
                "WebsiteConfiguration": {"IndexDocument": "index.html", "ErrorDocument": "error.html"},
                "Tags": [{"Key": "a", "Value": "1"}],
            },
            update={
                "AccessControl": "AuthenticatedRead",
                "WebsiteConfiguration": {"IndexDocument": "home.html"},
                "Tags": [{"Key": "b", "Value": "1"}],
            },
        ),
    ]
