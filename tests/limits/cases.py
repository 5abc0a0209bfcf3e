"""Inputs that would cost far more than their size, each with the limit that stops it."""

import json
from dataclasses import dataclass, field

from tests.support import attr, group, hot, outputs, param, ref, res

TOP, ENVIRONMENT = "top.yaml", "env.yaml"
NODES, BYTES, DEPTH = "max_expanded_nodes", "max_expanded_bytes", "max_yaml_depth"
STACKS, RESOURCES, SECONDS = "max_stack_depth", "max_resources", "max_expression_milliseconds"


@dataclass
class Case:
    limit: str
    template: dict | str
    files: dict = field(default_factory=dict)
    parameters: dict = field(default_factory=dict)
    late: bool = False
    """Only an apply can tell."""

    @property
    def texts(self):
        every = {TOP: self.template, **self.files}
        return {name: it if isinstance(it, str) else json.dumps(it) for name, it in every.items()}

    @property
    def body(self):
        """Of a request to create it."""
        files, environments = self.texts, [ENVIRONMENT] * (ENVIRONMENT in self.files)
        given = {"files": files, "environment_files": environments, "parameters": self.parameters}
        return {"stack_name": "it", "template": files[TOP], **given}

    def words(self, folder):
        """Writes its files, and returns the options that name them."""
        for name, text in (self.texts | self.parameters).items():
            (folder / name).write_text(text)
        words = ["-t", str(folder / TOP), *["-e", str(folder / ENVIRONMENT)] * (ENVIRONMENT in self.files)]
        return words + [f"--parameter-file={name}={name}" for name in self.parameters]


def nothing(**properties):
    return res("OS::Heat::None", **properties)


def value(it):
    return res("OS::Heat::Value", value=it)


def computing(expression, **sections):
    return hot({"a": nothing(it=expression)}, **sections)


def nest(wrap, times, innermost):
    for _ in range(times):
        innermost = wrap(innermost)
    return innermost


def aliases(levels, leaf="x"):
    """Flow YAML that expands to ten times as much with each level."""
    return f"[&a0 {leaf}, " + ", ".join(f"&a{n + 1} [{f'*a{n},' * 10}]" for n in range(levels)) + "]"


def holding(text):
    return f"heat_template_version: wallaby\nresources:\n  a: {{type: OS::Heat::None, properties: {{it: {text}}}}}"


def replace(template, **params):
    return {"str_replace": {"template": template, "params": params}}


def text_of(thousands, letter="x"):
    """An expression that gives so many thousands of one letter."""
    return replace("@" * thousands, **{"@": letter * 1000})


def repeat(lists, items, template="<0>"):
    return {"repeat": {"template": template, "for_each": {f"<{n}>": ["x"] * items for n in range(lists)}}}


def join(*items):
    return {"list_join": ["", list(items)]}


def many(count, definition):
    return {f"r{n}": definition for n in range(count)}


def files_used(count, text):
    return hot({f"r{n}": res(f"{n}.yaml") for n in range(count)}), {f"{n}.yaml": text for n in range(count)}


def taking(type_name, **declared):
    return hot({}, parameters={"p": {"type": type_name, **declared}})


def doubling(first):
    chain = {f"v{n + 1}": value(join(*[attr(f"v{n}", "value")] * 2)) for n in range(40)}
    return hot({"seed": res("OS::Heat::RandomString"), "v0": value(first), **chain})


def mime(part):
    return res("OS::Heat::MultipartMime", parts=[{"config": part}] * 10)


def query(expression):
    return {"yaql": {"expression": expression, "data": 1}}


def with_pattern(**declared):
    return taking("string", constraints=[{"allowed_pattern": "(a+)+b"}], **declared)


TEXT = {"p": {"type": "string", "default": "x"}}
TWICE = join(param("p"), param("p"))
ENDLESS = query("range(200).select(range(200).select(range(200).select(range(200).sum()).sum()).sum()).sum()")
CHAIN = {f"c{n}": {"not": f"c{n + 1}"} for n in range(5000)} | {"c5000": True}
LADDER = {f"{n}.yaml": hot(many(2, res(f"{n + 1}.yaml"))) for n in range(30)} | {"30.yaml": hot({})}
SCALING = res("OS::Heat::AutoScalingGroup", min_size=10**9, max_size=10**9, resource=nothing())
DEPLOYING = {
    "config": res("OS::Heat::StructuredConfig", config={"it": [{"get_input": "it"}] * 2000}),
    "deployment": res(
        "OS::Heat::StructuredDeployment",
        config=ref("config"),
        server="any",
        signal_transport="NO_SIGNAL",
        input_values={"it": text_of(1000)},
    ),
}

CASES = {
    "a large file": Case("max_file_bytes", "#" * 6_000_000),
    "a long name": Case("max_name_length", hot({"x" * 1_000_000: group(100_000, nothing())})),
    "aliases": Case(NODES, holding(aliases(9))),
    "aliases of a long text": Case(BYTES, holding(aliases(4, "x" * 100_000))),
    "aliases in a default": Case(
        NODES, f"heat_template_version: wallaby\nparameters: {{p: {{default: {aliases(9)}}}}}"
    ),
    "aliases in an environment": Case(NODES, taking("json"), {ENVIRONMENT: f"parameters: {{p: {aliases(9)}}}"}),
    "aliases in many files": Case(NODES, *files_used(500, holding(aliases(6, "{get_param: OS::stack_id}")))),
    "aliases in many files that are no YAML": Case(NODES, *files_used(500, holding(aliases(6)) + "}")),
    "aliases in many files that are no templates": Case(NODES, *files_used(500, aliases(6))),
    "aliases in a group's file": Case(NODES, hot({"g": group(1000, res("a.yaml"))}), {"a.yaml": holding(aliases(5))}),
    "aliases in every stack's default": Case(
        NODES,
        hot({"g": group(1000, res("a.yaml"))}),
        {"a.yaml": taking("json"), ENVIRONMENT: f"parameter_defaults: {{p: {aliases(5)}}}"},
    ),
    "deep YAML": Case(DEPTH, holding("[" * 100_000)),
    "deep JSON": Case(DEPTH, '{"resources": ' + "[" * 100_000 + "]" * 100_000 + "}"),
    "a deep JSON parameter": Case(DEPTH, taking("json"), parameters={"p": "[" * 100_000}),
    "a wide JSON parameter": Case(NODES, taking("json"), parameters={"p": "[" + "0," * 2_100_000 + "0]"}),
    "a wide list parameter": Case(NODES, taking("comma_delimited_list"), parameters={"p": "," * 5_000_000}),
    "functions within functions": Case(DEPTH, computing(nest(join, 50, "x"))),
    "a chain of conditions": Case(DEPTH, hot({"a": nothing() | {"condition": "c0"}}, conditions=CHAIN)),
    "a template in itself": Case(STACKS, hot(many(2, res(TOP, p=join(param("p"), "x"))), parameters=TEXT)),
    "a template in itself, by the registry": Case(
        STACKS, hot(many(2, res("My::Type")) | {"b": res(TOP)}), {ENVIRONMENT: {"resource_registry": {"My::Type": TOP}}}
    ),
    "a template in itself, by a group": Case(STACKS, hot({"g": group(2, res(TOP, p="%index%"))}, parameters=TEXT)),
    "a template in itself, by a condition": Case(
        STACKS, hot({"a": res(TOP, p=join(param("p"), "x")) | {"condition": True}}, parameters=TEXT)
    ),
    "a template twice in itself, by a condition": Case(
        "max_recursive_stacks", hot(many(2, res(TOP, p=join(param("p"), "x")) | {"condition": True}), parameters=TEXT)
    ),
    "files that each use the next twice": Case(RESOURCES, hot({"a": res("0.yaml")}), LADDER),
    "repeat": Case(NODES, computing(repeat(9, 10))),
    "repeat of a long text": Case(BYTES, computing(repeat(3, 10, text_of(1000)))),
    "repeat in many resources": Case(NODES, hot(many(500, nothing(it=repeat(5, 10))))),
    "repeat in many outputs": Case(NODES, hot({}, outputs=many(500, {"value": repeat(5, 10)}))),
    "repeat in many stacks": Case(NODES, hot({"g": group(500, res("a.yaml"))}), {"a.yaml": computing(repeat(5, 10))}),
    "str_replace": Case(BYTES, computing(nest(lambda it: replace(it, x="x" * 10_000), 9, "x"))),
    "str_replace with wide characters": Case(BYTES, computing(replace("@" * 1000, **{"@": text_of(60, "🔥")}))),
    "str_replace with many keys": Case(BYTES, computing(replace(text_of(9000), **many(20_000, "")))),
    "str_split": Case(NODES, computing({"str_split": [None, text_of(5000, "x\n")]})),
    "list_join": Case(BYTES, computing({"list_join": [text_of(1000), ["x"] * 1000]})),
    "list_join that quotes again": Case(BYTES, computing(nest(lambda it: {"list_join": ["", [[it]]]}, 23, '"' * 999))),
    "map_replace": Case(BYTES, computing({"map_replace": [many(5000, "x"), {"values": {"x": text_of(1000)}}]})),
    "a parameter that doubles": Case(
        BYTES,
        hot({"a": res(TOP, p=TWICE) | {"condition": True}}, parameters=TEXT),
        parameters={"p": "x" * 1000},
    ),
    "attributes that double": Case(BYTES, doubling("x")),
    "attributes that double, with a wide character": Case(BYTES, doubling("🔥" + "x" * 500)),
    "attributes that double in the apply": Case(BYTES, doubling(attr("seed", "value")), late=True),
    "messages within messages": Case(
        "max_file_bytes", hot({"m0": mime("x" * 1000)} | {f"m{n + 1}": mime(ref(f"m{n}")) for n in range(9)}), late=True
    ),
    "a config that reads an input often": Case(BYTES, hot(DEPLOYING), late=True),
    "a huge count": Case(RESOURCES, hot({"g": group(10**9, nothing())})),
    "a huge scaling group": Case(RESOURCES, hot({"g": SCALING})),
    "counts that multiply": Case(
        RESOURCES, hot({"g": nest(lambda it: group(10, it | {"metadata": {}}), 9, nothing())})
    ),
    "computed counts that multiply": Case(
        RESOURCES,
        hot(
            {"g": nest(lambda it: group(param("n"), it), 9, nothing(it="%index%"))},
            parameters={"n": {"type": "number", "default": 10}},
        ),
    ),
    "many large members": Case(BYTES, hot({"g": group(90_000, nothing(it="%index%" + "x" * 100_000))})),
    "a long random string": Case("between 1 and 512", hot({"a": res("OS::Heat::RandomString", length=10**12)})),
    "an endless query": Case(SECONDS, computing(ENDLESS)),
    "an endless query in an output": Case(SECONDS, hot({}, outputs=outputs(it=ENDLESS))),
    "many endless queries": Case(SECONDS, hot(many(500, nothing(it=ENDLESS)))),
    "a hungry query": Case("max_expression_bytes", computing(query("shiftBitsLeft(1, 8000000000) > 0"))),
    "a slow pattern": Case(SECONDS, with_pattern(), parameters={"p": "a" * 60}),
    "a slow pattern on a default": Case(SECONDS, hot({"a": res("a.yaml")}), {"a.yaml": with_pattern(default="a" * 60)}),
}
