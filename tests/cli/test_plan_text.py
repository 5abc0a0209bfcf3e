import pytest

pytestmark = pytest.mark.both_ways

SCRIPT = [f"line {number}" for number in range(1000)]


def values(**by_name):
    return {name: {"type": "OS::Heat::Value", "properties": {"value": value}} for name, value in by_name.items()}


@pytest.fixture
def plan(stoker):
    def between(before, after):
        stoker.template(resources=before)
        stoker("apply", "s", "-t", "t.yaml", "--yes")
        stoker.template(resources=after)
        return stoker("plan", "s", "-t", "t.yaml").stdout

    return between


DIFFS = {
    "a short value is on one line": ("a", "b", ['value: "a" -> "b"'], []),
    "a map goes key by key": (
        {"same": 1, "deep": {"n": 1}, "gone": 2},
        {"same": 1, "deep": {"n": True}},
        ["value.deep.n: 1 -> true", "value.gone: 2 -> (not set)"],
        ["same"],
    ),
    "text goes line by line": (
        "\n".join(SCRIPT),
        "\n".join(SCRIPT).replace("line 700", "edited"),
        ["line 699", "- line 700", "+ edited"],
        ["line 600"],
    ),
    "the far end of a long line shows": ("x" * 5000 + "old", "x" * 5000 + "new", ["- old", "+ new"], ["x" * 200]),
    "a rewrite shows both sides, cut short": (
        "\n".join(SCRIPT),
        "\n".join(SCRIPT).upper(),
        ["- line 0", "+ LINE 0", "cut short"],
        ["LINE 50"],
    ),
    "a long map in a new list goes key by key": (
        [],
        [{"first": "x" * 60, "second": "y" * 60}],
        [f'value[0].first: "{"x" * 60}"', f'value[0].second: "{"y" * 60}"'],
        [],
    ),
    "a long list shows what was added": (SCRIPT, [*SCRIPT, "extra"], ['+ "extra"'], ["line 5"]),
}


@pytest.mark.parametrize(("old", "new", "shown", "left_out"), DIFFS.values(), ids=DIFFS)
@pytest.mark.both_ways(False)
def test_diffs(plan, old, new, shown, left_out):
    text = plan(values(v=old), values(v=new))
    assert [piece for piece in shown if piece not in text] == []
    assert [piece for piece in left_out if piece in text] == []


def test_unchanged_resources_are_only_counted(plan):
    text = plan(values(steady=1, edited=1, dropped=1), values(steady=1, edited=2, added=1))
    assert "steady" not in text
    assert text.endswith("Plan: 1 to create, 1 to update, 1 to delete, 1 unchanged. Worst disruption: none.\n")


def test_a_plan_is_titled_by_what_it_is_for(stoker):
    stoker.template()
    commands = {"create": ("apply", "-t", "t.yaml"), "update": ("apply",), "heal": ("heal",), "destroy": ("destroy",)}
    for purpose, words in commands.items():
        text = stoker(*words, "s", "--yes").stdout
        assert text.startswith(f"Plan to {purpose} stack s on cloud sandbox\n\nThe stack has no resources.\n")


def test_a_large_plan_has_every_path_and_about_one_line_for_each(stoker):
    group = {"count": 300, "resource_def": values(member="%index%")["member"]}
    stoker.template(resources={"group": {"type": "OS::Heat::ResourceGroup", "properties": group}})
    text = stoker("plan", "s", "-t", "t.yaml").stdout
    assert {f"group/{index}" for index in range(300)} <= set(text.split())
    assert len(text.splitlines()) < 330


def test_a_count_that_is_not_known_leaves_the_subtree_open(stoker):
    digit = {"length": 1, "character_classes": [{"class": "digits"}]}
    group = {"count": {"get_attr": ["digit", "value"]}, "resource_def": {"type": "OS::Heat::None"}}
    stoker.template(
        resources={
            "digit": {"type": "OS::Heat::RandomString", "properties": digit},
            "group": {"type": "OS::Heat::ResourceGroup", "properties": group},
        }
    )
    assert "[open" in stoker("plan", "s", "-t", "t.yaml").stdout


def test_a_plan_shows_its_batches_and_its_spares(stoker):
    def template(value):
        member = {"type": "OS::Heat::TestResource", "properties": {"value": value}}
        policy = {"rolling_update": {"max_batch_size": 2, "min_in_service": 2, "pause_time": 30}}
        properties = {"count": 3, "resource_def": member}
        stoker.template(
            resources={"g": {"type": "OS::Heat::ResourceGroup", "properties": properties, "update_policy": policy}}
        )

    template("a")
    stoker("apply", "s", "-t", "t.yaml", "--yes")
    template("b")

    text = stoker("plan", "s", "-t", "t.yaml").stdout
    changes = stoker.json("plan", "s", "-t", "t.yaml")["changes"]

    assert "in 3 batches, with 30 s between them, keeping 2 in service:" in text
    assert "batch 2: 2, 1" in text
    assert "g/3  (OS::Heat::TestResource)  [temporary" in text
    assert changes[0]["roll"] == {"batches": [["3"], ["2", "1"], ["0"]], "pause": 30, "min_in_service": 2}
    assert [it["path"] for it in changes if it["temporary"]] == ["g/3"]
