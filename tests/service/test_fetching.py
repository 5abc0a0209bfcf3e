import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stoker.inputs.urls import fetch_listed
from stoker.model.errors import InputError
from stoker.model.limits import Limits

PAGES = {"/text": "héllo".encode(), "/a%20b": b"spaced", "/binary": b"\xff", "/long": b"a" * 101}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        path, _, query = self.path.partition("?")
        if path == "/to":
            self.send_response(302)
            self.send_header("Location", query or self.path)
        else:
            self.send_response(200 if path in PAGES else 404)
        self.end_headers()
        self.wfile.write(PAGES.get(path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def sites():
    """The first is listed, and the second is not."""
    with ExitStack() as started:
        servers = [started.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) for _ in range(2)]
        for server in servers:
            server.host, server.seen = f"127.0.0.1:{server.server_port}", []
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            started.callback(server.shutdown)
        yield servers


def fetch(url, sites, *hosts, **words):
    words |= {"listed": sites[0].host, "other": sites[1].host, "port": sites[0].server_port}
    hosts = frozenset(host.format(**words) for host in hosts or ["{listed}"])
    return fetch_listed(url.format(**words), hosts, Limits(max_file_bytes=100))


def refusal(url, sites, *hosts, **words):
    with pytest.raises(InputError) as caught:
        fetch(url, sites, *hosts, **words)
    [problem] = caught.value.problems
    return problem


@pytest.mark.parametrize(
    ("url", "hosts", "text"),
    [
        ("http://{listed}/text", ["{listed}"], "héllo"),
        ("http://{listed}/a b", ["127.0.0.1"], "spaced"),
        ("HTTP://LocalHost:{port}/text?a=b#c", ["localHOST:{port}"], "héllo"),
        ("http://{listed}/to?/text", ["{listed}"], "héllo"),
        ("http://{listed}/to?http://{other}/text", ["{listed}", "{other}"], "héllo"),
    ],
)
def test_a_listed_host_is_read(sites, url, hosts, text):
    assert fetch(url, sites, *hosts) == text


@pytest.mark.parametrize("by_redirect", [False, True])
@pytest.mark.parametrize(
    "url",
    [
        "http://{other}/text",
        "http://localhost:{port}/text",
        "http://{listed}@{other}/text",
        "http://me:hush@{listed}/text",
        "http://{other}#@{listed}/text",
        "http://{other}?@{listed}/text",
        "http://{listed}\\@{other}/text",
        "http://127.0.0.%31:{port}/text",
        "ftp://{listed}/text",
    ],
)
def test_any_other_address_is_refused_unasked(sites, url, by_redirect):
    problem = refusal(f"http://{{listed}}/to?{url}" if by_redirect else url, sites)
    assert "--fetch-host" in problem.hint
    assert "hush" not in str(problem)
    assert [len(site.seen) for site in sites] == [by_redirect, 0]


@pytest.mark.parametrize("url", ["file://{file}", "{file}", "data:,private", "", "http://{listed}/to?file://{file}"])
def test_nothing_local_is_read(sites, tmp_path, url):
    (tmp_path / "file").write_text("private")
    assert "private" not in str(refusal(url, sites, file=tmp_path / "file"))


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/long", "past the limit max_file_bytes"),
        ("/binary", "not UTF-8"),
        ("/missing?signature=hush", "/missing': HTTP status 404"),
        ("/to", "HTTP status 302"),
        ("/\x1b\r\nHost: x", "/\\x1b\\r\\nHost: x': HTTP status 404"),
        ("/\ud800", "cannot read"),
    ],
)
def test_what_cannot_be_used_is_named(sites, path, message):
    assert message in refusal("http://{listed}" + path, sites).message
