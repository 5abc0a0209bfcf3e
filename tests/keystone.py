"""A small Keystone v3 on loopback, with a sandbox behind its catalog. `cloud/test_identity.py` holds it to the lab.

Each of `USERS` is also a cloud of its `clouds.yaml`. `server` is the one for a server to run as.
"""

import json
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from stoker.sandbox import ADMIN_PROJECT, ALT_PROJECT, DEFAULT_PROJECT, REGION, ReplyLost, newest_version

PASSWORD = "fake-password"
SERVICE_PROJECT = "5a4db0c5000040008000000000000004"
TOKEN_SECONDS = 3600
VERSIONS = {"compute": "v2.1", "network": "v2.0", "block-storage": "v3", "image": "v2"}


@dataclass(frozen=True)
class User:
    project: str
    roles: tuple[str, ...] = ("member", "reader")
    is_credential: bool = False
    """An application credential, which can neither make a trust nor use one."""


USERS = {
    "member": User(DEFAULT_PROJECT),
    "colleague": User(DEFAULT_PROJECT),
    "lead": User(DEFAULT_PROJECT, ("manager", "member", "reader")),
    "reader": User(DEFAULT_PROJECT, ("reader",)),
    "bystander": User(DEFAULT_PROJECT, ("Other",)),
    "credential": User(DEFAULT_PROJECT, is_credential=True),
    "stranger": User(ALT_PROJECT),
    "admin": User(ADMIN_PROJECT, ("admin", "member", "reader")),
    "server": User(SERVICE_PROJECT),
    "service": User(SERVICE_PROJECT, ("service",)),
    "server-credential": User(SERVICE_PROJECT, is_credential=True),
}


@dataclass(frozen=True)
class Token:
    user: str
    project: str | None
    roles: tuple[str, ...]
    expires: float
    trust: str | None = None


@dataclass(frozen=True)
class Grant:
    """A trust."""

    trustor: str
    trustee: str
    project: str
    roles: tuple[str, ...]
    redelegates: bool = False
    parent: str | None = None
    """The trust that it was made from. It is deleted along with that."""


class Refused(Exception):
    def __init__(self, status, message="The request you have made requires authentication."):
        self.reply = status, {"error": {"code": status, "message": message}}, {}


def user_id(name):
    return f"id-of-{name}"


class Keystone:
    """Close it. `users` and `trusts` may be read and changed; `calls` lists Keystone's own, as `METHOD /path`."""

    def __init__(self, sandbox, folder, now=time.time):
        self.users = dict(USERS)
        self.versions = dict(VERSIONS)
        """By each service in the catalog."""
        self.regions = [REGION]
        """Those in the catalog. The paths of any but the first begin with its name."""
        self.trusts = {}
        self.calls = []
        self.service_calls = []
        """Each as the user, or None for a version document, and `METHOD /path`."""
        self.after_service_call = {}
        """What to do, once, when a call such as `POST /compute/v2.1/servers` has landed."""
        self.outage = None
        """A status with which Keystone answers everything, or "hang up". The services go on."""
        self.answering = threading.Event()
        """Clear it, and Keystone's calls wait."""
        self.answering.set()
        self._sandbox, self._now, self._tokens = sandbox, now, {}
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.clouds_yaml = folder / "clouds.yaml"
        self.write_clouds()
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def use_tls(self, context):
        """From now on, and on the same port."""
        self._server.tls = context
        self.url = self.url.replace("http:", "https:")

    def write_clouds(self, **settings):
        """The settings go into every cloud."""
        clouds = {name: {"region_name": REGION, **self._login(name), **settings} for name in self.users}
        self.clouds_yaml.write_text(json.dumps({"clouds": clouds}))

    def token(self, name, seconds=TOKEN_SECONDS):
        user = self.users[name]
        return self._keep(Token(name, user.project, user.roles, self._now() + seconds))

    def token_by_trust(self, trustor, trustee):
        """As a service has one that acts for its users."""
        user, trust = self.users[trustor], secrets.token_hex(16)
        self.trusts[trust] = Grant(trustor, trustee, user.project, user.roles)
        return self._keep(Token(trustor, user.project, user.roles, self._now() + TOKEN_SECONDS, trust))

    def expire(self, token=None):
        """Ends one token, as a revocation does too, or else all so far."""
        for each in [token] if token else list(self._tokens):
            del self._tokens[each]

    def _login(self, name):
        auth = {"auth_url": f"{self.url}/identity/v3"}
        if self.users[name].is_credential:
            auth |= {"application_credential_id": name, "application_credential_secret": PASSWORD}
            return {"auth_type": "v3applicationcredential", "auth": auth}
        auth |= {"username": name, "user_domain_name": "Default", "password": PASSWORD}
        return {"auth": {**auth, "project_id": self.users[name].project}}

    def _keep(self, token):
        text = secrets.token_urlsafe(32)
        self._tokens[text] = token
        return text

    def _valid(self, text, status=401):
        token = self._tokens.get(text)
        if not token or token.expires <= self._now() or not set(token.roles) <= set(self.users[token.user].roles):
            raise Refused(status)
        if token.trust and token.trust not in self.trusts:
            raise Refused(404, f"Could not find trust: {token.trust}.")
        return token

    # Keystone

    def answer(self, method, target, headers, body):
        """The status, the body and the headers."""
        service, _, path = target[1:].partition("/")
        if service in self.regions:
            region, (service, _, path) = service, path.partition("/")
            return self._serve(service, method, path, headers, body, region)
        if service != "identity":
            return self._serve(service, method, path, headers, body)
        path = urlsplit(path).path.removeprefix("v3").rstrip("/")
        self.calls.append(f"{method} {path}")
        self.answering.wait()
        if self.outage:
            raise ReplyLost if self.outage == "hang up" else Refused(self.outage, f"Cannot {method} {path} now.")
        if not path:
            return 200, {"version": self._version("identity", "v3")}, {}
        if (method, path) == ("POST", "/auth/tokens"):
            text = self._keep(self._log_in(body["auth"]))
            return 201, self._describe(self._tokens[text]), {"X-Subject-Token": text}
        return self._answer_to(self._valid(headers["X-Auth-Token"]), method, path, headers, body)

    def _answer_to(self, token, method, path, headers, body):
        match method, path.split("/")[1:]:
            case "GET", ["auth", "tokens"]:
                subject = self._valid(headers["X-Subject-Token"], 404)
                holder = self.trusts[subject.trust].trustee if subject.trust else subject.user
                if holder != token.user and {"service", "admin"}.isdisjoint(token.roles):
                    raise Refused(403, "You are not authorized to perform the requested action.")
                return 200, self._describe(subject), {}
            case "DELETE", ["auth", "tokens"]:
                self.expire(headers["X-Subject-Token"])
                return 204, None, {}
            case "POST", ["OS-TRUST", "trusts"]:
                return 201, {"trust": {"id": self._make_trust(token, body["trust"])}}, {}
            case "DELETE", ["OS-TRUST", "trusts", trust] if trust in self.trusts:
                if self.trusts[trust].trustor != token.user:
                    raise Refused(403, "Only the trustor may delete a trust.")
                self._delete_trust(trust)
                return 204, None, {}
            case "GET", ["OS-TRUST", "trusts", trust] if trust in self.trusts:
                if token.user not in (self.trusts[trust].trustor, self.trusts[trust].trustee):
                    raise Refused(403, "You are not authorized to perform the requested action.")
                return 200, {"trust": {"id": trust, "trustee_user_id": user_id(self.trusts[trust].trustee)}}, {}
            case "GET", ["OS-TRUST", "trusts"]:
                own = {id_: it for id_, it in self.trusts.items() if it.trustor == token.user}
                return 200, {"trusts": [{"id": id_, "redelegated_trust_id": it.parent} for id_, it in own.items()]}, {}
        raise Refused(404, f"Could not find {path}.")

    def _log_in(self, auth):
        if given := auth["identity"].get("application_credential"):
            name, secret = given["id"], given["secret"]
        else:
            name, secret = (auth["identity"]["password"]["user"][key] for key in ("name", "password"))
        user, scope = self.users.get(name), auth.get("scope", {})
        if not user or secret != PASSWORD or (user.is_credential and scope):
            raise Refused(401)
        token = Token(name, user.project, user.roles, self._now() + TOKEN_SECONDS)
        if "OS-TRUST:trust" in scope:
            return self._through_trust(token, scope["OS-TRUST:trust"]["id"])
        if "project" in scope and (scope["project"]["id"] != user.project or not user.roles):
            raise Refused(401)
        return token if "project" in scope or user.is_credential else replace(token, project=None, roles=())

    def _through_trust(self, token, trust):
        if not (grant := self.trusts.get(trust)):
            raise Refused(401)
        if grant.trustee != token.user or not set(grant.roles) <= set(self.users[grant.trustor].roles):
            raise Refused(403, "You are not authorized to perform the requested action.")
        return Token(grant.trustor, grant.project, grant.roles, token.expires, trust)

    def _make_trust(self, token, asked):
        assert asked["impersonation"]
        assert "expires_at" not in asked
        roles = tuple(role["id"].removeprefix("role-") for role in asked["roles"])
        is_own = (asked["trustor_user_id"], asked["project_id"]) == (user_id(token.user), token.project)
        if token.trust and not self.trusts[token.trust].redelegates:
            raise Refused(403, "The trust allows no redelegation.")
        if self.users[token.user].is_credential or not (is_own and set(roles) <= set(token.roles)):
            raise Refused(403, "You are not authorized to perform the requested action.")
        trust = secrets.token_hex(16)
        trustee, redelegates = (
            asked["trustee_user_id"].removeprefix(user_id("")),
            asked.get("allow_redelegation", False),
        )
        self.trusts[trust] = Grant(token.user, trustee, token.project, roles, redelegates, token.trust)
        return trust

    def _delete_trust(self, trust):
        for child in [id_ for id_, it in self.trusts.items() if it.parent == trust]:
            self._delete_trust(child)
        del self.trusts[trust]

    def _describe(self, token):
        said = {
            "methods": ["application_credential" if self.users[token.user].is_credential else "password"],
            "user": {"id": user_id(token.user), "name": token.user},
            "expires_at": datetime.fromtimestamp(token.expires, UTC).isoformat(),
        }
        if token.trust:
            said["OS-TRUST:trust"] = {"id": token.trust, "impersonation": True}
        if token.project:
            said["project"] = {"id": token.project, "name": token.project}
            said["roles"] = [{"id": f"role-{role}", "name": role} for role in token.roles]
            said["catalog"] = self._catalog(token.project)
        return {"token": said}

    def _catalog(self, project):
        paths = dict.fromkeys(self.versions, "") | {"identity": "/v3", "compute": "/v2.1"}
        paths["block-storage"] = f"/v3/{project}"
        if "object-store" in paths:
            paths["object-store"] = f"/v1/AUTH_{project}"

        def endpoint(region, path):
            return {
                "interface": "public",
                "region": region,
                "region_id": region,
                "url": f"{self._url_in(region)}/{path}",
            }

        return [
            {"type": name, "name": name, "endpoints": [endpoint(region, name + path) for region in self.regions]}
            for name, path in paths.items()
        ]

    def _url_in(self, region):
        return self.url if region == REGION else f"{self.url}/{region}"

    def _version(self, service, version, newest=None, region=REGION):
        link = {"rel": "self", "href": f"{self._url_in(region)}/{service}/{version}/"}
        microversions = {"min_version": version[1:], "version": newest} if newest else {}
        return {"id": version, "status": "CURRENT", "links": [link], **microversions}

    # The services

    def _serve(self, service, method, path, headers, body, region=REGION):
        call = f"{method} /{service}/{path}"
        path = path.removeprefix(self.versions[service]).rstrip("/")
        if not path:
            self.service_calls.append((None, call))
            return (
                200,
                {"versions": [self._version(service, self.versions[service], newest_version(service), region)]},
                {},
            )
        try:
            token = self._valid(headers["X-Auth-Token"])
        except Refused:
            raise Refused(401) from None
        self.service_calls.append((token.user, call))
        if service == "block-storage":
            if not path.startswith(f"/{token.project}/"):
                raise Refused(400, "Malformed request url")
            path = path.removeprefix(f"/{token.project}")
        path = path.removeprefix(f"/AUTH_{token.project}")
        version = headers.get("OpenStack-API-Version", "").rpartition(" ")[2] or None
        caller = {"project": token.project, "user": user_id(token.user)}
        sandbox = self._sandbox.in_region(region)
        reply = sandbox.request(service, method, path, body=body, version=version, headers=headers, **caller)
        self.after_service_call.pop(call, lambda: None)()
        return reply.status, reply.body, reply.headers


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    tls = None

    def __init__(self, keystone):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.keystone = keystone

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_json = "json" in self.headers.get("Content-Type", "")
        body = json.loads(sent or "null") if is_json else sent.decode() or None
        with suppress(ReplyLost, ConnectionError):
            try:
                self._reply(*self.server.keystone.answer(self.command, self.path, self.headers, body))
            except Refused as refusal:
                self._reply(*refusal.reply)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _reply(self, status, body, headers):
        content = b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        own = {"content-type": "application/json", "content-length": len(content)}
        for name, value in (own | {name.lower(): value for name, value in headers.items()}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
