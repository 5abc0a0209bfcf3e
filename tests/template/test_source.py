import functools
import http.server
import os
import threading

import pytest

from stoker.inputs.files import Source, read_source
from stoker.model.errors import InputError
from stoker.model.limits import Limits
from stoker.template import Bundle
from tests.template.kit import LIMITS, hot

GROUP = hot("resources: {g: {type: Group, properties: {resource_def: {type: lib/unit.yaml}}}}")


def gather(source, limits, stored=None):
    return read_source(source, limits, lambda: stored.template if stored else "").onto(stored)


def reading(name):
    return hot(f"outputs: {{o: {{value: {{get_file: '{name}'}}}}}}")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def site(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_each_file_is_found_from_the_one_that_names_it_and_kept_as_it_is(write):
    texts = {
        "main.yaml": GROUP,
        "lib/unit.yaml": reading("../run it.sh"),
        "run it.sh": "\ufeffecho\r\n",
        "env/one.yaml": "resource_registry: {resources: {r: {A: loop.yaml}}}",
        "env/loop.yaml": hot("resources: {r: {type: loop.yaml}}"),
    }
    paths = {name: write(name, text) for name, text in texts.items()}
    gathered = gather(Source(os.path.relpath(paths["main.yaml"]), [paths["env/one.yaml"].as_uri()]), LIMITS)
    assert gathered.files == {str(paths[name]): text for name, text in texts.items()}


def test_a_binary_file_is_sent_in_base64(write):
    logo = write("logo", b"\xff\x00")
    assert gather(Source(write("main.yaml", reading("logo"))), LIMITS).files[str(logo)] == "/wA=\n"


def test_offered_files_serve_under_their_bare_names_after_those_beside_the_template(write):
    main = write("main.yaml", hot("resources: {a: {type: a.yaml}, b: {type: b.yaml}}"))
    beside, offered = write("a.yaml", hot()), write("nested/a.yaml", hot())
    write("nested/b.yaml", hot("resources: {a: {type: a.yaml}}"))
    bundle = Bundle(gather(Source(main, files=offered.parent), LIMITS), LIMITS)

    def found(name, template):
        return bundle.resolve(name, "r", template, bundle.environment.registry).template

    assert found("a.yaml", bundle.template).file == str(beside)
    assert found("a.yaml", found("b.yaml", bundle.template)).file == "a.yaml"


def test_every_unreadable_file_is_reported_at_once_with_the_other_problems(write, tmp_path):
    write("latin.yaml", b"\xe9"), write("big", "x" * 2000), os.mkfifo(tmp_path / "pipe")
    names = [
        "{get_file: lost}",
        "{get_file: .}",
        "{type: latin.yaml}",
        "{get_file: big}",
        "{get_file: pipe}",
        "{get_resource: r}",
    ]
    main = write("main.yaml", hot("outputs:\n  o:\n    value:\n" + "".join(f"    - {name}\n" for name in names)))
    problems = Bundle(gather(Source(main), Limits(max_file_bytes=1000)), LIMITS).problems
    causes = ["No such file", "Is a directory", "not UTF-8", "max_file_bytes", "not a regular file", "not declared"]
    for line, (problem, cause) in enumerate(zip(problems, causes, strict=True), start=5):
        assert str(problem).startswith(f"{main}:{line}: ")
        assert cause in problem.message


def test_all_files_together_have_a_limit(write):
    write("big", "x" * 1000)
    with pytest.raises(InputError, match="max_request_bytes"):
        gather(Source(write("main.yaml", reading("big"))), Limits(max_request_bytes=1000))


def test_a_remote_template_brings_its_own_files(write, site):
    write("main.yaml", GROUP), write("lib/unit.yaml", reading("run it.sh")), write("lib/run it.sh", "echo")
    assert gather(Source(f"{site}/main.yaml"), LIMITS).files[f"{site}/lib/run it.sh"] == "echo"


@pytest.mark.parametrize(("name", "message"), [("LOCAL", "may not name the local file"), ("lost", "HTTP status 404")])
def test_a_remote_template_is_refused_what_it_cannot_have(write, site, name, message):
    write("main.yaml", reading(name.replace("LOCAL", write("private", "x").as_uri())))
    [problem] = Bundle(gather(Source(f"{site}/main.yaml"), LIMITS), LIMITS).problems
    assert message in problem.message


def test_without_a_template_what_is_given_overlays_the_stored_input(write):
    main = write("main.yaml", hot("parameters: {a: &s {type: string}, b: *s, c: *s, d: *s}"))
    stored = gather(Source(main, [write("old.yaml", "parameters: {d: old}")], {"a": "old", "b": "old"}), LIMITS)
    main.unlink(), write("c.txt", "file")
    source = Source(environments=[write("new.yaml", "parameters: {b: new}")], parameter_files={"c": "c.txt"})
    parameters = Bundle(gather(source, LIMITS, stored), LIMITS).environment.parameters
    assert parameters == {"a": "old", "b": "new", "c": "file", "d": "old"}


def test_with_a_template_the_input_is_whole(write):
    main = write("main.yaml", hot())
    assert gather(Source(main), LIMITS, gather(Source(main, parameters={"a": 1}), LIMITS)).parameters == {}


@pytest.mark.parametrize(
    ("source", "message"), [(Source(), "no template"), (Source("x", parameters={"p": {1}}), "JSON")]
)
def test_a_source_that_makes_no_input_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        gather(source, LIMITS)
