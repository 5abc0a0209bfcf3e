import pytest

from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.model.values import Unknown
from tests.template.kit import bundle_of, evaluate, hot, scope_of

ONE_RESOURCE = "heat_template_version: 2013-05-23\nresources:\n  r:\n    type: T\n    properties:\n      p: 1000.0\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (ONE_RESOURCE, 6),
        ("\ufeff" + ONE_RESOURCE.replace("\n", "\r\n"), 6),
        ("%YAML 1.1\n---\n" + ONE_RESOURCE + "parameters:\noutputs:\ndescription:\n...\n", 8),
        ('\t{\n\t"heat_template_version": "2013-05-23", "description": "\\ud83d\\ude00 \\" {",\n'
         '\t"resources": {"r": {"type": "T", "properties": {\n\t\t"p"\n:1e3}}}}', 4),
    ],
)  # fmt: skip
def test_files_are_read_as_people_save_them(text, line):
    bundle = bundle_of(text)
    definition = bundle.template.resources["r"]
    assert (definition.properties, bundle.problems, bundle.warnings) == ({"p": 1000.0}, [], [])
    assert definition.position.at("properties", "p", "deeper", 0).location.line == line


def test_keys_become_strings_and_the_last_duplicate_wins_with_a_warning():
    bundle = bundle_of(hot("resources:\n  0: {type: A}\n  no: {type: B}\n  '0': {type: C}"))
    assert {name: definition.type for name, definition in bundle.template.resources.items()} == {"0": "C", "false": "B"}
    assert [str(warning) for warning in bundle.warnings] == [
        "/t/main.yaml:4: the key 'no' has no quotes, so YAML reads it as false. "
        "Put it in quotes if you mean the text as it is typed. For a stack that exists, that is a change.",
        "/t/main.yaml:5: duplicate key '0': it overrides the one on line 3. Remove the earlier one.",
    ]


def test_a_merged_entry_is_located_at_its_anchor():
    template = bundle_of(hot("resources:\n  a: &a\n    type: T\n  b:\n    <<: *a")).template
    assert template.resources["b"].position.at("type").location.line == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the template is empty"),
        ("- a", "must be a map, not a list"),
        ("resources: {}", "has no heat_template_version"),
        ("heat_template_version: walaby", "Did you mean 'wallaby'"),
        ("Resources: {}", "has no AWSTemplateFormatVersion"),
        ("AWSTemplateFormatVersion: 2012-12-12", "Write 'AWSTemplateFormatVersion: 2010-09-09'"),
        ("heat_template_version: 2010-09-09", "version is invalid"),
        (hot("HeatTemplateFormatVersion: 2012-12-12"), ":2: the template has both"),
        (hot("a:\n\tb: hunter2"), ":3: not valid YAML.*not tabs"),
        (hot("a:\xa0hunter2\nb: 1"), "Line 2 has a no-break space"),
        (hot("a: 'hunter2"), "not valid YAML.*starts on line 2"),
        (hot("a: hunter2\x00"), ":2: not valid YAML"),
        (hot("a: !hunter2 x"), ":2: this YAML tag"),
        (hot("a: !!python/object/apply:os.getcwd []"), ":2: this YAML tag"),
        (hot("a: !!int hunter2"), ":2: this is not a valid int"),
        (hot("a: *hunter2"), ":2: an alias refers to no anchor"),
        (hot("a: &a [*a]"), ":2: an alias refers to a value that contains it"),
        (hot("a: {{ hunter2 }}"), ":2: a key must be a string"),
        (hot("a: {<<: hunter2}"), ":2: '<<' takes a map"),
        (hot("a: .nan"), ":2: a number must be finite"),
        (hot("a: " + "9" * 5000), ":2: this number is too long"),
        (hot("a: 1\n---\nb: 2"), ":4: .*more than one YAML document"),
        ('{"a": "\\ud83d"}', "half of a surrogate pair"),
    ],
)
def test_a_file_that_is_no_template_is_refused_without_quoting_it(text, message):
    with pytest.raises(InputError, match=message) as raised:
        bundle_of(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("version", "body", "message"),
    [
        ("wallaby", "resource: {}", "Did you mean 'resources'?"),
        ("wallaby", "resources: [a]", "'resources' must be a map, not a list"),
        ("wallaby", "resources: {r: {}}", "has no type"),
        ("wallaby", "resources: {a/b: {type: T}}", "must not be empty or contain '/'"),
        ("wallaby", "resources: {r: {type: T, propertes: {}}}", "Did you mean 'properties'?"),
        ("wallaby", "resources: {r: {type: T, properties: }}", "must be a map, not null"),
        ("wallaby", "resources: {web: {type: T}, r: {type: T, depends_on: wbe}}", "Did you mean 'web'?"),
        ("wallaby", "resources: {a: {type: T}, r: {type: T, depends_on: a, external_id: x}}", "is external"),
        ("wallaby", "resources: {r: {type: T, condition: nope}}", "the condition 'nope' is not declared"),
        ("wallaby", "resources: {r: {type: T, metadata: {get_attr: [{get_resource: r}, a]}}}", "from a resource"),
        ("wallaby", "outputs: {o: {description: d}}", "has no value"),
        ("wallaby", "outputs: {o: {value: {Ref: a}}}", "Use get_param or get_resource."),
        ("wallaby", "conditions: {c: {equals: [{get_attr: [a, b]}, 1]}}", "get_attr cannot be used in a condition"),
        ("wallaby", "parameter_groups: [{parameters: [p]}]", "the grouped parameter 'p' is not declared"),
        ("newton", "conditions: {c: {contains: [a, [a]]}}", "needs heat_template_version 2017-09-01"),
        ("2016-04-08", "conditions: {c: true}", "needs heat_template_version 2016-10-14"),
        ("2016-04-08", "resources: {r: {type: T, external_id: x}}", "needs heat_template_version 2016-10-14"),
        ("2016-04-08", "resources: {r: {type: T, deletion_policy: retain}}", "needs heat_template_version 2016-10-14"),
        ("2015-04-30", "resources: {r: {type: T, metadata: {get_attr: [r]}}}", "at least 2 arguments"),
        ("pike", "parameters: {p: {type: string, tags: []}}", "needs heat_template_version 2018-03-02"),
    ],
)
def test_a_fault_is_one_problem_with_its_line(version, body, message):
    [problem] = bundle_of(hot(body, version)).problems
    assert str(problem).startswith("/t/main.yaml:2: ")
    assert message in str(problem)


def test_parsing_goes_on_past_faults():
    bundle = bundle_of(hot("resources:\n  a: oops\n  b:\n    type: T\n    properties:\n      p: {get_param: x}\nz: 1"))
    assert [problem.location.line for problem in bundle.problems] == [3, 7, 8]
    assert bundle.template.resources["a"].type == ""
    assert isinstance(scope_of(bundle).evaluate(bundle.template.resources["b"].properties)["p"], Unknown)


def test_a_function_of_a_later_version_is_warned_of():
    [warning] = bundle_of(hot("outputs: {o: {value: {list_concat: []}}}", "ocata")).warnings
    assert "plain data" in warning.message
    assert "2017-09-01" in warning.hint


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a: " + "[" * 200_000, "max_yaml_depth"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "max_yaml_depth"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 50}]\n" for n in range(9)), "max_expanded_nodes"),
        (f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 100}]", "max_expanded_bytes"),
        ("#" * 6_000_000, "max_file_bytes"),
    ],
    ids=["brackets", "deep aliases", "wide aliases", "long aliases", "size"],
)
def test_a_file_past_a_limit_is_refused_by_the_limits_name(text, limit):
    with pytest.raises(InputError, match=limit):
        bundle_of(hot(text))


def nest(call, times):
    return "$x" if times == 0 else call.replace("IT", nest(call, times - 1))


@pytest.mark.parametrize(
    ("expression", "x", "limit"),
    [
        (nest("{str_replace: {template: IT, params: {a: $x}}}", 8), "a" * 10_000, "max_expanded_bytes"),
        (f"{{list_join: [{'a' * 100_000}, $x]}}", ["b"] * 100_000, "max_expanded_bytes"),
        ("{repeat: {for_each: {a: $x, b: $x, c: $x, d: $x}, template: a}}", ["z"] * 1000, "max_expanded_nodes"),
        ("{repeat: {for_each: {a: [$x], aa: [$x]}, template: $x}}", "a" * 100_000, "max_expanded_bytes"),
        (f"[{'$x,' * 100}]", "a" * 1_000_000, "max_expanded_bytes"),
    ],
    ids=["str_replace", "list_join", "permutations", "placeholders", "copies"],
)
def test_a_function_is_stopped_before_it_expands_past_a_limit(expression, x, limit):
    with pytest.raises(InputError, match=rf"main\.yaml:5: .*{limit}"):
        evaluate(expression, x=x)


def test_the_limits_hold_for_a_whole_stack_but_count_each_expression_once():
    body = "outputs: {a: {value: {get_file: f}}, b: {value: {get_file: f}}}"
    bundle = bundle_of(hot(body), files={"f": "x" * 600}, limits=Limits(max_expanded_bytes=1000))
    scope, outputs = scope_of(bundle), bundle.template.outputs
    assert scope.evaluate(outputs["a"].value) == scope.evaluate(outputs["a"].value)
    with pytest.raises(InputError, match="max_expanded_bytes"):
        scope.evaluate(outputs["b"].value)


@pytest.mark.parametrize("query", ["$.data.upper", "$.data.title()", "'{0.real}'.format(1)", "regex(a).pattern"])
def test_yaql_does_not_reach_python_attributes(query):
    with pytest.raises(InputError, match="the expression failed"):
        evaluate(f'{{yaql: {{expression: "{query}", data: text}}}}')
