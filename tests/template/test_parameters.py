import pytest

from stoker.model.values import Secret, Unknown
from stoker.template import Format
from tests.template.kit import bound, bundle_of, hot

LATER = Unknown("port", "fixed_ips")
LIST = "comma_delimited_list"


def declare(declaration, *environments, **options):
    return bundle_of(hot(f"parameters: {{p: {{{declaration}}}}}"), *environments, **options)


@pytest.mark.parametrize(
    ("environment", "given", "value"),
    [
        ("{}", None, "template"),
        ("parameter_defaults: {p: defaults}", None, "defaults"),
        ("{parameter_defaults: {p: defaults}, parameters: {p: null}}", None, "defaults"),
        ("{parameter_defaults: {p: defaults}, parameters: {p: environment}}", None, "environment"),
        ("parameters: {p: environment}", "", ""),
    ],
)
def test_the_nearest_value_wins_and_null_is_not_given(environment, given, value):
    bundle = declare("type: string, default: template", environment, parameters={"p": given})
    assert bound(bundle) == ({"p": value}, [])


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("string", None, ""),
        ("string", True, "True"),
        ("number", "1.5", 1.5),
        ("number", Secret("2"), Secret(2)),
        ("json", None, {}),
        ("json", {"a": LATER, "b": Secret(1)}, {"a": LATER, "b": Secret(1)}),
        (LIST, None, []),
        (LIST, ["a,b", None, "c"], ["a", "b", "", "c"]),
        (LIST, [{"k": "v", "n": 1}], [".member.0.k=v", ".member.0.n=1"]),
        (LIST, [LATER, Secret("a,b"), "c"], [LATER, Secret("a"), Secret("b"), "c"]),
    ],
)
def test_a_property_becomes_a_parameter_as_in_heat(kind, given, value):
    assert bound(declare(f"type: {kind}, default: 7"), {"p": given}, nested=True) == ({"p": value}, [])


@pytest.mark.parametrize(("kind", "given"), [("string", 1.5), ("boolean", "yes"), ("json", 1), (LIST, [80])])
def test_a_property_that_heat_refuses_is_refused(kind, given):
    [problem] = bound(declare(f"type: {kind}"), {"p": given}, nested=True)[1]
    assert problem.message.startswith("the parameter 'p' must be")


@pytest.mark.parametrize(
    ("kind", "constraint", "good", "bad", "message"),
    [
        ("number", "range: {min: 1, max: '5'}", "5", "555", "must be between 1 and 5"),
        ("number", "range: {min: 1}", "1", "nan", "must be a number"),
        ("number", "modulo: {step: 2, offset: 1}", "7", "888", "must be 1 plus a multiple of 2"),
        ("number", "allowed_values: ['1', 2]", "1", "333", "must be one of its allowed values"),
        ("string", "length: {max: 2}, description: Keep it short", "ab", "abc", "at most 2. Keep it short"),
        ("string", "allowed_pattern: 'x|xyz'", "x", "xyzz", "must match the pattern"),
        ("boolean", "allowed_values: [true]", "on", "maybe", "must be true or false"),
        ("json", "length: {min: 1}", "[1]", "{oops", "must be valid JSON"),
        ("json", "length: {min: 1}", "[1]", "[" * 101 + "1" + "]" * 101, "max_yaml_depth"),
        (LIST, "allowed_values: [a, b]", "b,a", "a,zzz", "must be one of"),
        (LIST, "custom_constraint: ip_addr", "::1,10.0.0.1", "::1,10.0.0", "must be an IP address"),
    ],
)
def test_a_value_is_held_to_its_type_and_constraints_without_being_quoted(kind, constraint, good, bad, message):
    bundle = declare(f"type: {kind}, hidden: true, constraints: [{{{constraint}}}]")
    values, problems = bound(bundle, {"p": good})
    assert (type(values["p"]), problems) == (Secret, [])
    values, [problem] = bound(bundle, {"p": bad})
    assert values == {"p": Unknown("", "parameter p")}
    assert message in str(problem)
    assert bad not in str(problem)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("type: strnig", "Did you mean 'string'?"),
        ("default: 1", "has no type"),
        ("type: string, constraints: {length: {min: 1}}", "constraints must be a list"),
        ("type: string, constraints: [{description: d}]", "states no constraint"),
        ("type: string, constraints: [{range: {min: 1}}]", "does not apply to a parameter of type string"),
        ("type: string, constraints: [{length: {}}]", "needs min, max or both"),
        ("type: string, constraints: [{allowed_pattern: '('}]", "is not a regular expression"),
        ("type: number, constraints: [{modulo: {step: 0, offset: 0}}]", "smaller than the step"),
        ("type: string, hidden: true, default: hunter2, constraints: [{length: {max: 1}}]", "the default of"),
    ],
)
def test_a_faulty_declaration_is_one_problem(declaration, message):
    bundle = declare(declaration)
    [problem] = bundle.problems + bound(bundle, {"p": "1"})[1]
    assert message in str(problem)
    assert "hunter2" not in str(problem) + repr(bundle.template)


def test_a_constraint_that_needs_a_cloud_is_kept_by_name():
    parameter = declare("type: string, constraints: [custom_constraint: nova.flavor]").template.parameters["p"]
    assert (parameter.lookups, parameter.constraints) == (("nova.flavor",), ())


def test_undeclared_and_missing_parameters_are_located():
    bundle = declare("type: string", "parameters:\n  P: 1")
    unknown, missing = map(str, bound(bundle)[1])
    assert unknown == "/env/0.yaml:2: unknown parameter 'P': /t/main.yaml does not declare it. Did you mean 'p'?"
    assert missing.startswith("/t/main.yaml:2: the parameter 'p' has no value")
    assert bound(bundle, {}, unset_ok=True) == ({"p": Unknown("", "parameter p")}, [])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("ip_addr", ["10.0.0.1", "fe80::1"], ["", "10.0.0.01", "10.0.0.1/32", 5]),
        ("net_cidr", ["10.0.0.1/24", "::/0"], ["10.0.0.0", "10.0.0.0/33", "10.0.0.0/255.0.0.0"]),
        ("ip_or_cidr", ["10.0.0.1", "10.0.0.0/8"], ["10/8"]),
        ("mac_addr", ["fa:16:3e:0:00:01", "fa16.3e00.0001"], ["fa:16:3e:00:00", "fa:16:3e:00:00:0g"]),
        ("dns_name", ["", "a-b.c."], ["A", "a..b", "a-", "a.1."]),
        ("rel_dns_name", ["a.b"], ["a.b."]),
        ("dns_domain", ["a.b."], ["a.b"]),
        ("iso_8601", ["2020", "2020-01-02T03:04:05Z"], ["soon"]),
        ("expiration", ["9999-01-01"], ["2001-01-01"]),
        ("timezone", [""], ["Mars/Olympus", "../x"]),
        ("json_string", ["null"], ["{"]),
    ],
)
def test_a_format_takes_what_it_names(name, good, bad):
    assert [value for value in good + bad if Format(name).violation(value)] == bad


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": 1,\n hunter2}', "its line 2, column 2"), ('["hunter2", NaN]', "NaN"), ("[" * 100_000, "max_yaml_depth")],
    ids=["syntax", "not a number", "depth"],
)
def test_bad_json_is_refused_by_its_cause_and_is_not_quoted(text, cause):
    [problem] = bound(declare("type: json", parameters={"p": text}))[1]
    assert cause in str(problem)
    assert "hunter2" not in str(problem)
