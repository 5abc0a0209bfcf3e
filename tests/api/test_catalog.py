"""Resource types and template versions."""

import json

import pytest


def test_types_are_filtered_by_name_and_by_support(http):
    def listed(query):
        return http.get(f"/resource_types?{query}").json()["resource_types"]

    assert listed("name=.*Nova::(Server|Key)") == ["OS::Nova::KeyPair", "OS::Nova::Server", "OS::Nova::ServerGroup"]
    assert listed("name=Nova") == listed("support_status=DEPRECATED") == []
    assert listed("support_status=SUPPORTED") == listed("")
    assert all(it["description"] for it in listed("with_description=true"))


@pytest.mark.parametrize("pattern", ["(.*)*x", "(.|.)" * 30 + "x", "(?x)(.*) *x", "[", "a{99999999999}"])
def test_a_name_pattern_that_is_faulty_or_could_take_long_is_refused(http, pattern):
    assert http.get("/resource_types", params={"name": pattern}).status_code == 400


def test_a_schema_gives_each_propertys_rules(heat, http):
    schema = heat.resource_types.get("OS::Nova::Server")

    flavor, networks = schema["properties"]["flavor"], schema["properties"]["networks"]
    assert (flavor["required"], flavor["update_allowed"], flavor["immutable"]) == (True, True, False)
    assert flavor["constraints"] == [{"custom_constraint": "nova.flavor"}]
    assert networks["schema"]["*"]["schema"]["port"]["type"] == "string"
    assert schema["attributes"]["networks"]["description"]
    assert http.get("/resource_types/OS::Nova::Sever").json()["error"]["type"] == "EntityNotFound"


def test_every_type_has_a_schema_and_templates_that_wrap_it(heat):
    for name in (it.resource_type for it in heat.resource_types.list()):
        properties = heat.resource_types.get(name)["properties"]
        hot, cfn = (heat.resource_types.generate_template(name, kind) for kind in ("hot", "cfn"))

        assert hot["parameters"].keys() == cfn["Parameters"].keys() == properties.keys()
        assert hot["resources"][name.split("::")[-1]]["type"] == name


def test_a_generated_template_is_valid(heat):
    for name in ("OS::Heat::RandomString", "OS::Neutron::Net", "OS::Nova::KeyPair"):
        template = heat.resource_types.generate_template(name, "hot")

        assert heat.stacks.validate(template=json.dumps(template))["Parameters"].keys() == template["parameters"].keys()


def test_each_version_describes_its_own_functions(heat, http):
    def functions(version, **options):
        found = heat.template_versions.get(f"heat_template_version.{version}", **options)
        assert all(it.description for it in found)
        return {it.functions for it in found}

    versions = {it.version.partition(".")[2]: it.aliases for it in heat.template_versions.list() if it.type == "hot"}

    assert versions["2021-04-16"] == ["heat_template_version.wallaby"]
    assert all("get_param" in functions(version) for version in versions)
    assert "Ref" in functions("2013-05-23") - functions("2014-10-16")
    assert functions("wallaby", with_condition_func=True) - functions("wallaby") == {"equals", "not", "and", "or"}
    assert http.get("/template_versions/wallaby/functions").json()["error"]["type"] == "NotFound"
