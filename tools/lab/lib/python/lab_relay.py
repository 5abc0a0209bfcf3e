"""Passes requests on to Keystone, and puts Stoker's address for Heat's in the replies.

Usage: lab_relay.py OWN_PORT KEYSTONE_PORT HEAT_PORT STOKER_PORT
"""

import sys
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OWN, KEYSTONE, HEAT, STOKER = map(int, sys.argv[1:])


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with closing(HTTPConnection("127.0.0.1", KEYSTONE)) as keystone:
            keystone.request(self.command, self.path, sent, dict(self.headers))
            reply = keystone.getresponse()
            body = reply.read()
        for real, shown in ((HEAT, STOKER), (KEYSTONE, OWN)):
            body = body.replace(b"127.0.0.1:%d" % real, b"127.0.0.1:%d" % shown)
        self.send_response(reply.status)
        for name in ("Content-Type", "X-Subject-Token", "Location"):
            if value := reply.getheader(name):
                self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", OWN), Relay).serve_forever()
