"""CloudFormation templates through Heat's client."""

import json

import yaml

from tests.template.test_cloudformation import SITE


def test_a_stack_shows_its_template_and_its_own_pseudo_parameters(stack, heat):
    shown = stack.create(SITE).show()

    assert heat.stacks.template(stack.address) == yaml.load(SITE.replace("2010-09-09", "'2010-09-09'"), yaml.SafeLoader)
    assert shown.description == "A site."
    assert shown.parameters == {
        **dict(zip(("AWS::StackName", "AWS::StackId", "AWS::Region"), stack.outputs()["Where"], strict=False)),
        "Tier": "test",
        "Length": "8",
        "Pin": "******",
        "Shown": "plain",
    }


def test_validation_describes_the_parameters_and_the_versions_are_listed(heat):
    described = heat.stacks.validate(template=SITE)["Parameters"]
    versions = [it.version for it in heat.template_versions.list() if it.type == "cfn"]
    aws, own = ({it.functions for it in heat.template_versions.get(version)} for version in versions)
    generated = heat.resource_types.generate_template("OS::Nova::KeyPair", "cfn")

    assert described["Length"].items() >= {"Type": "Number", "MinValue": 4, "MaxValue": 32, "Default": "8"}.items()
    assert (described["Pin"]["NoEcho"], described["Shown"]["NoEcho"]) == ("true", "false")
    assert versions == ["AWSTemplateFormatVersion.2010-09-09", "HeatTemplateFormatVersion.2012-12-12"]
    assert (aws - own, len(own)) == ({"Fn::If"}, 11)
    assert heat.stacks.validate(template=json.dumps(generated))["Parameters"].keys() == generated["Parameters"].keys()
