from tests.conformance.case import Case
from tests.conformance.suite import Conformance
from tests.support import ref, res

USER = res("AWS::IAM::User")
POLICY = res("OS::Heat::AccessPolicy", AllowedResources=[])


class TestIam(Conformance):
    cases = [
        Case(
            "AWS::IAM::User",
            {},
            {"Path": "/", "Groups": ["a"], "Policies": [ref("a")]},
            update={"Policies": [ref("b")]},
            replace={"Path": "/b"},
            needs={"a": POLICY, "b": POLICY},
            null=("show",),
        ),
        Case(
            "AWS::IAM::AccessKey",
            {"UserName": ref("a")},
            replace={"UserName": ref("b")},
            needs={"a": USER, "b": USER},
            null=("show",),
        ),
        Case(
            "OS::Heat::AccessPolicy",
            {"AllowedResources": []},
            update={"AllowedResources": ["a"]},
            needs={"a": USER},
            null=("show",),
        ),
    ]
    elsewhere = {"AWS::IAM::User": (("LoginProfile",), "resources/test_iam.py")}
