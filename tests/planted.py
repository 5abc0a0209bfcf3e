"""A tree with a secret planted by every way in. Each secret starts with `SECRET`, and says how it came."""

import json

from tests.support import attr, dummy, group, hot, outputs, param, res, server

SECRET = "Zq7"
HIDDEN = {"type": "string", "hidden": True}
TEXT = {"type": "string", "default": "plain"}


def hiding(name, **resources):
    """A template that hides one parameter, and gives it as its output `word`."""
    own = {"it": dummy(value=param(name)), "other": dummy(value=param("note"))}
    return hot(own | resources, parameters={name: HIDDEN, "note": TEXT}, outputs=outputs(word=param(name)))


def chain(types, **properties):
    return res("OS::Heat::ResourceChain", resources=types, resource_properties=properties)


def scaling(member):
    return res("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=member)


def given_text(template, **parameters):
    return res("OS::Heat::Stack", template=template, parameters=parameters)


def unit(way):
    return res("unit.yaml", word=f"{SECRET}-{way}", note="visible")


FILES = {
    "unit.yaml": hiding("word"),
    "open.yaml": hot({"it": dummy(value=param("word"))}, parameters={"word": TEXT, "note": TEXT}),
    "middle.yaml": hot({"deep": group(1, res("deep.yaml"))}),
    "deep.yaml": hiding("deep_word"),
    "text.txt": hiding("text_word"),
    "url.json": hiding("url_word"),
}
TOP = hot(
    {
        "first": dummy(value=param("first")),
        "second": dummy(value=param(["second", "key"])),
        "third": dummy(value=param("third")),
        "middle": res("middle.yaml"),
        "from_file": given_text({"get_file": "text.txt"}),
        "written_out": given_text(json.dumps(hiding("inline_word"))),
        "from_url": res("AWS::CloudFormation::Stack", TemplateURL="url.json"),
        "unit": unit("unit"),
        "group": group(2, unit("group-%index%")),
        "empty": group(0, unit("empty")),
        "mapped": group(1, res("My::Unit", word=f"{SECRET}-mapped")),
        "scaling": scaling(unit("scaling")),
        "chain": chain(["open.yaml", "unit.yaml"], word=f"{SECRET}-chain"),
        "groups": group(1, scaling(group(1, unit("groups")))),
        "chains": group(1, chain(["unit.yaml"], word=f"{SECRET}-chains")),
        "chained": chain(["OS::Heat::ResourceGroup"], resource_def=unit("chained")),
        "texts": group(1, given_text({"get_file": "text.txt"}, text_word=f"{SECRET}-texts")),
        "urls": scaling(res("AWS::CloudFormation::Stack", TemplateURL="url.json", Parameters={"url_word": SECRET * 2})),
        "servers": group(1, server(admin_pass=f"{SECRET}-server")),
    },
    parameters={"first": HIDDEN, "second": {"type": "json", "hidden": True}, "third": HIDDEN, "note": TEXT},
    outputs=outputs(
        first=param("first"), second=param("second"), third=param("third"), text=attr("from_file", "outputs")
    ),
)
PARAMETERS = {"first": f"{SECRET}-parameter"}
ENVIRONMENT = f"""\
# It was {SECRET}-old before.
parameters:
  second: {{key: {SECRET}-file}}
  note: visible
parameter_defaults:
  third: {SECRET}-default
  deep_word: {SECRET}-deep
  text_word: {SECRET}-text
  inline_word: {SECRET}-inline
  url_word: {SECRET}-url
resource_registry:
  My::Unit: unit.yaml
"""
