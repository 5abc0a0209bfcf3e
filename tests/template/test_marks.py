"""Unknown and secret values, through every function."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoker.model.errors import InputError
from stoker.model.values import Secret, Unknown, conceal, identical, masked, reveal
from stoker.template import select
from tests.template.kit import evaluate

NEW = Unknown("port", differs=True)
LATER = Unknown("port", "fixed_ips")
PART_OF_NEW = Unknown("port")
WORD = Secret("hunter2")


@pytest.mark.parametrize(
    ("expression", "x", "result"),
    [
        ("{list_concat: [[a], [$x]]}", NEW, ["a", NEW]),
        ("{list_concat: [[a], $x]}", LATER, LATER),
        ("{map_merge: [{a: $x, b: $x}, {a: 1}]}", NEW, {"a": 1, "b": NEW}),
        (
            "{repeat: {for_each: {i: [a, $x]}, template: {k: i, n: z}}}",
            NEW,
            [{"k": "a", "n": "z"}, {"k": NEW, "n": "z"}],
        ),
        ("{get_param: [x, a]}", {"a": 1, "b": NEW}, 1),
        ("{get_param: [x, a]}", NEW, PART_OF_NEW),
        ("{str_replace: {template: a, params: {a: b, unused: $x}}}", NEW, "b"),
        ("{str_replace: {template: a b, params: {a: {get_param: [x, 0]}, b: {get_param: [x, 1]}}}}", [LATER, NEW], NEW),
        ("{list_join: [$x, [a]]}", NEW, PART_OF_NEW),
        ("{str_split: ['-', $x, 0]}", NEW, PART_OF_NEW),
        ("{digest: [md5, $x]}", NEW, NEW),
        ("{yaql: {expression: '1', data: $x}}", NEW, PART_OF_NEW),
        ("{filter: [['', null], [$x, '']]}", NEW, [NEW]),
        ("{filter: [[''], [$x]]}", LATER, LATER),
        ("{if: [{equals: [$x, '']}, a, b]}", NEW, "b"),
        ("{if: [{equals: [$x, '']}, a, b]}", LATER, LATER),
        ("{if: [{equals: [[1, $x], [2, 3]]}, a, b]}", LATER, "b"),
        ("{if: [{and: [$x, false]}, a, b]}", LATER, "b"),
        ("{if: [{or: [$x, true]}, a, b]}", LATER, "a"),
        ("{if: [$x, {a: 1, b: 2}, {a: 1, b: 3}]}", LATER, {"a": 1, "b": LATER}),
        ("{if: [$x, 1, true]}", LATER, LATER),
        ("{if: [$x, {str_split: [',', a, 5]}, a]}", LATER, LATER),
        ("[a, {if: [$x, b]}]", LATER, LATER),
        ("{a: 1, b: {if: [$x, b]}}", LATER, {"a": 1, "b": LATER}),
    ],
)
def test_what_can_be_known_stays_known_and_only_a_new_id_that_gets_through_differs(expression, x, result):
    assert evaluate(expression, x=x) == result


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("{list_concat: [[a], [$x]]}", ["a", WORD]),
        ("{map_merge: [{a: 1}, {b: $x}]}", {"a": 1, "b": WORD}),
        ("{repeat: {for_each: {i: [a, $x]}, template: [i, z]}}", [["a", "z"], [WORD, "z"]]),
        ("{repeat: {for_each: {i: [$x]}, template: {i: 1}}}", [Secret({"hunter2": 1})]),
        ("{str_replace: {template: a, params: {a: b, unused: $x}}}", "b"),
        ("{list_join: [':', [me, $x]]}", Secret("me:hunter2")),
        ("{if: [{equals: [$x, '']}, a, b]}", "b"),
    ],
)
def test_secrecy_goes_where_the_value_goes_and_no_further(expression, result):
    assert evaluate(expression, x=WORD) == result


@pytest.mark.parametrize(
    "expression",
    [
        "{get_param: $x}",
        "{get_resource: $x}",
        "{get_file: $x}",
        "{if: [$x, a, b]}",
        "{digest: [$x, a]}",
        "{make_url: {port: $x}}",
        "{yaql: {expression: 'int($.data)', data: $x}}",
        "{yaql: {expression: $x}}",
        "{map_replace: [{a: 1, b: 2}, {keys: {a: $x, b: $x}}]}",
        "{str_replace_strict: {template: a, params: {map_replace: [{b: 1}, {keys: {b: $x}}]}}}",
    ],
)
def test_an_error_never_quotes_a_secret(expression):
    with pytest.raises(InputError, match=r"main\.yaml:5") as raised:
        evaluate(expression, x=Secret("hunter2 ("))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("value", "keys", "result"),
    [
        ({"a": [1, 2]}, ["a", -1], 2),
        ({"a": [1, 2]}, ["a", "1"], None),
        ({"a": None}, ["a", "b"], None),
        (Secret({"a": 1}), ["a"], Secret(1)),
        ({"a": NEW}, ["a"], NEW),
        ({"a": NEW}, ["a", 0], PART_OF_NEW),
    ],
)
def test_an_attributes_path_is_followed_through_marks(value, keys, result):
    assert select(value, keys) == result


words = st.sampled_from(["", "a", "b", "a,b", "ab"])
lists = st.lists(words, max_size=3)
maps = st.dictionaries(st.sampled_from(["a", "b", "c"]), words, max_size=3)
anything = st.recursive(
    st.none() | st.integers(0, 2) | words, lambda inner: st.lists(inner, max_size=2) | maps, max_leaves=4
)

CALLS = {
    "{list_join: [$x, $y, $y]}": (words, lists),
    "{str_split: [$x, $y]}": (words, words),
    "{str_split: [',', $x, $y]}": (words, st.integers(-1, 2)),
    "{str_replace: {template: $x, params: $y}}": (words, maps),
    "{str_replace_vstrict: {template: $x, params: $y}}": (words, maps),
    "{digest: [sha1, {list_join: [$x, $y]}]}": (words, lists),
    "{make_url: {host: $x, query: $y}}": (words, maps),
    "{list_concat: [$x, $y]}": (lists, lists),
    "{list_concat_unique: [$x, $y]}": (lists, st.lists(anything, max_size=3)),
    "{filter: [$x, $y]}": (lists, lists),
    "{contains: [$x, $y]}": (words, lists | words),
    "{map_merge: [$x, $y]}": (maps, maps),
    "{map_replace: [$x, {keys: $y}]}": (maps, maps),
    "{map_replace: [$x, {values: $y}]}": (maps, maps),
    "{repeat: {for_each: {a: $x, b: [c, d]}, template: $y}}": (lists | maps, anything),
    "{repeat: {for_each: {a: $x, b: $y}, template: [a, b], permutations: false}}": (lists, lists),
    "{get_param: [x, $y]}": (anything, words | st.integers(0, 2)),
    "{yaql: {expression: $.data.reverse(), data: [$x, $y]}}": (anything, anything),
    "{if: [{equals: [$x, $y]}, [$x, 1], [$y, 1]]}": (anything, anything),
    "[1, {if: [{not: {contains: [$x, $y]}}, $x]}]": (words, lists),
}
quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


def mark_parts(value, mark, random):
    if random.random() < 0.3:
        return mark(value)
    if isinstance(value, dict):
        return {key: mark_parts(item, mark, random) for key, item in value.items()}
    return [mark_parts(item, mark, random) for item in value] if isinstance(value, list) else value


def attempt(expression, arguments):
    try:
        return evaluate(expression, x=arguments[0], y=arguments[1])
    except InputError as error:
        return error


def agrees(foreseen, real):
    if isinstance(foreseen, dict) and isinstance(real, dict):
        return foreseen.keys() == real.keys() and all(agrees(item, real[key]) for key, item in foreseen.items())
    if isinstance(foreseen, list) and isinstance(real, list):
        return len(foreseen) == len(real) and all(map(agrees, foreseen, real))
    return isinstance(foreseen, Unknown) or identical(foreseen, real)


@pytest.mark.parametrize("expression", CALLS)
@quick
@given(data=st.data(), random=st.randoms(use_true_random=True))
def test_a_result_with_unknown_parts_never_contradicts_the_real_one(expression, data, random):
    arguments = data.draw(st.tuples(*CALLS[expression]))
    real = attempt(expression, arguments)
    foreseen = attempt(expression, [mark_parts(value, lambda _: LATER, random) for value in arguments])
    assert isinstance(real, InputError) or agrees(foreseen, real)


@pytest.mark.parametrize("expression", CALLS)
@quick
@given(data=st.data(), random=st.randoms(use_true_random=True))
def test_a_result_with_secret_parts_reveals_to_the_plain_one_and_shows_none_of_them(expression, data, random):
    def stamped(value):
        if isinstance(value, dict):
            return {f"{key}#": stamped(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(stamped, value))
        return f"{value}#" if isinstance(value, str) else value

    mark = random.choice([conceal, lambda value: conceal(stamped(value))])
    arguments = [mark_parts(value, mark, random) for value in data.draw(st.tuples(*CALLS[expression]))]
    result, plain = attempt(expression, arguments), attempt(expression, reveal(arguments))
    if isinstance(plain, InputError):
        assert isinstance(result, InputError)
        assert "#" not in str(result)
    else:
        assert identical(reveal(result), plain)
        assert "#" not in json.dumps(masked(result))
