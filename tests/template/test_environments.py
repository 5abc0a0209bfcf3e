import pytest

from stoker.model.errors import InputError
from tests.template.kit import bundle_of, hot

FILES = {key: hot("parameters: {deep: {type: json}}") for key in ("/env/a.yaml", "/t/a.yaml", "/lib/a.yaml", "b.yaml")}


@pytest.mark.parametrize(
    ("kind", "strategy", "first", "second", "merged"),
    [
        ("json", "overwrite", "{a: 1}", "{b: 2}", {"b": 2}),
        ("json", "overwrite", "{a: 1}", "null", {"a": 1}),
        ("json", "merge", "{a: [1], b: 1}", '\'{"a": [2], "b": null}\'', {"a": [2], "b": 1}),
        (
            "json",
            "deep_merge",
            "{a: {l: [1], s: x, n: 1}}",
            "{a: {l: [2], s: z, n: 2}}",
            {"a": {"l": [1, 2], "s": "xz", "n": 2}},
        ),
        ("comma_delimited_list", "merge", "'a,b'", "[c]", ["a", "b", "c"]),
        ("string", "merge", "a", "b", "ab"),
    ],
)
def test_environments_merge_by_the_first_ones_strategy(kind, strategy, first, second, merged):
    one = f"{{parameters: {{p: {first}}}, parameter_merge_strategies: {{default: {strategy}}}}}"
    bundle = bundle_of(hot(f"parameters: {{p: {{type: {kind}}}}}"), one, f"parameters: {{p: {second}}}")
    assert (bundle.environment.parameters, bundle.problems) == ({"p": merged}, [])


def test_defaults_merge_by_the_type_that_a_nested_template_declares():
    one = "{parameter_defaults: {deep: {a: 1}}, parameter_merge_strategies: {deep: merge}}"
    bundle = bundle_of(hot(), one, "parameter_defaults: {deep: {b: 2}}", files=FILES)
    assert bundle.environment.parameter_defaults == {"deep": {"a": 1, "b": 2}}


def test_an_undeclared_parameter_of_a_later_environment_is_dropped_with_a_warning():
    bundle = bundle_of(hot("parameters: {p: {type: json}}"), "parameters: {p: 1}", "parameters: {q: 2}")
    assert bundle.environment.parameters == {"p": 1}
    assert [warning.location.file for warning in bundle.warnings] == ["/env/1.yaml"]


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ("parameter: {}", "Did you mean 'parameters'?"),
        ("parameters:", "the section 'parameters' is empty"),
        ("resource_registry: {A: [B]}", "must map to a type or a file"),
        ("resource_registry: {resources: {r: {hooks: pre-craete}}}", "Did you mean 'pre-create'?"),
        ("{parameters: {p: b}, parameter_merge_strategies: {p: merge}}", "merge here, but overwrite before"),
    ],
)
def test_a_faulty_environment_is_a_problem(environment, message):
    [problem] = bundle_of(hot("parameters: {p: {type: string}}"), "parameters: {p: a}", environment).problems
    assert str(problem).startswith("/env/1.yaml:1: ")
    assert message in str(problem)


def test_an_event_sink_of_another_type_is_valid_but_unsupported():
    bundle = bundle_of(hot(), "event_sinks: [{type: syslog}]")
    assert not bundle.problems
    assert [problem.message for problem in bundle.unsupported] == ["the type 'syslog' in event_sinks is not supported"]


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        ("events", "must be a map"),
        ("{target: q}", "needs a type"),
        ("{type: zaqar-queue}", "must be a queue's name"),
        ("{type: zaqar-queue, target: ..}", "must be a queue's name"),
        ("{type: zaqar-queue, target: q, ttl: 5}", "at least 60"),
        ("{type: zaqar-queue, target: q, tll: 60}", "unknown key 'tll'"),
    ],
)
def test_a_bad_event_sink_is_refused_at_its_line(sink, message):
    [problem] = bundle_of(hot(), f"event_sinks:\n- {sink}").problems
    assert (problem.location.line, message in problem.message) == (2, True)


def test_a_resource_has_the_hooks_of_every_name_that_matches_it_and_a_later_file_wins():
    first = "resource_registry: {resources: {'w*': {hooks: pre-create}, web: {hooks: pre-delete}}}"
    second = "resource_registry: {resources: {web: {hooks: [pre-update], db: {restricted_actions: replace}}}}"
    registry = bundle_of(hot(), first, second).environment.registry
    assert registry.setting("web", "hooks") == ("pre-create", "pre-update")
    assert registry.setting("db", "restricted_actions") == ()
    assert registry.for_child("web", None).setting("db", "restricted_actions") == ("replace",)


def resolve(registries, *steps, **options):
    """Each step is a resource's name and type, one stack below the last."""
    bundle = bundle_of(hot(), *(f"resource_registry: {{{text}}}" for text in registries), files=FILES)
    registry = bundle.environment.registry
    for step in steps:
        name, type_name = step.split()
        found = bundle.resolve(type_name, name, bundle.template, registry, **options)
        registry = found.registry
    return found.name or found.template.file


@pytest.mark.parametrize(
    ("registries", "steps", "implementation"),
    [
        ([], ["r a.yaml"], "/t/a.yaml"),
        ([], ["r b.yaml"], "b.yaml"),
        ([], ["r OS::Quantum::Net"], "OS::Neutron::Net"),
        (["A: B, B: a.yaml"], ["r A"], "/env/a.yaml"),
        (["A: a.yaml, base_url: 'file:///lib'"], ["r A"], "/lib/a.yaml"),
        (["A: B", "A: C"], ["r A"], "C"),
        (["A: B", "A: null"], ["r A"], "A"),
        (["AB: C", "A*: null"], ["r AB"], "AB"),
        (["My::*: OS::Nova::*"], ["r My::Server"], "OS::Nova::Server"),
        (["OS::*: OS::Heat::None, OS::Nova::Server: a.yaml"], ["r OS::Nova::Server"], "OS::Heat::None"),
        (["A: B, resources: {r: {A: C}}"], ["r A"], "C"),
        (["A: B, resources: {r: {A: C}}"], ["other A"], "B"),
        (["A: B, resources: {r: {A: C}}"], ["r a.yaml", "r A"], "B"),
        (["resources: {'gr*': {'0': {A: C}}}"], ["group Group", "0 A"], "C"),
        (["A: a.yaml"], ["outer A", "inner A"], "A"),
        (["A: a.yaml"], ["group Group", "0 A"], "/env/a.yaml"),
    ],
)
def test_a_type_resolves_as_in_heat(registries, steps, implementation):
    assert resolve(registries, *steps) == implementation


def test_a_mapping_that_leads_to_no_type_is_passed_over():
    assert resolve(["OS::*: My::*"], "r OS::Port", is_built_in={"OS::Port"}.__contains__) == "OS::Port"


@pytest.mark.parametrize(
    ("registry", "message"),
    [
        ("A: B, B: A", "/env/0.yaml:1: .* in a loop: A -> B"),
        ("A*: AA*", "in a loop"),
        ("A: lost.yaml", "/env/0.yaml:1: the file 'lost.yaml' is not in the input"),
        ("A: a.yml", "must end in .yaml or .template"),
    ],
)
def test_a_type_that_leads_nowhere_is_an_error(registry, message):
    with pytest.raises(InputError, match=message):
        resolve([registry], "r A")
