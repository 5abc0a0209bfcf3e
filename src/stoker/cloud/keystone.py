"""What a server asks of Keystone. These calls block, and importing this module is slow."""

import logging
import re
from contextlib import suppress
from http import HTTPStatus
from threading import Lock
from typing import Any

import requests
from cachetools import LRUCache
from keystoneauth1 import access, loading
from keystoneauth1.identity import BaseIdentityPlugin, v3
from keystoneauth1.identity.access import AccessInfoPlugin
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session as Http

from stoker.cloud.caller_session import CallerSession
from stoker.cloud.errors import CloudError, Lapsed, LoginFailed, Unanswered
from stoker.cloud.login_choice import LoginChoice
from stoker.cloud.session import LIBRARIES, Session, body_of, configure, is_away, own_errors
from stoker.model.callers import Caller, Login, Trust
from stoker.model.redacted import Redacted
from stoker.model.values import MASK

_TRUSTS_KEPT = 5000
"""With more watched stacks than this, each of their rounds logs in."""
_ID = re.compile("[0-9a-f]{32}")
_SCOPES = ("project_", "tenant_", "domain_", "system_scope", "trust_id")
"""The prefixes of the options that give a login its scope."""
_BAD_TOKEN = "the token has expired, was revoked or was never valid; send the request again with a new one"
_BAD_TRUST = "Keystone no longer lets the server act for the stack's user; send the request again with a new token"

# These libraries' debug logs contain trust ids.
for _library in LIBRARIES:
    logging.getLogger(_library).setLevel(logging.WARNING)
# Its warning of a bad clouds.yaml quotes the YAML error, which may quote a password.
logging.getLogger("openstack.config").setLevel(logging.ERROR)


class Verified(Redacted, frozen=True):
    """A token that Keystone has accepted."""

    caller: Caller
    role_ids: tuple[str, ...]
    expires: float
    session: Session


class Keystone:
    """The Keystone of one cloud in `clouds.yaml`. Its sessions share their connections and discovered endpoints."""

    def __init__(self, choice: LoginChoice) -> None:
        self._config, self._own = configure(choice)
        login = self._own.auth
        if not isinstance(login, BaseIdentityPlugin) or not login.auth_url:
            raise LoginFailed("a server needs a login to Keystone, with an auth_url")
        self._url = f"{login.auth_url.rstrip('/').removesuffix('/v3')}/v3"
        self._user: str | None = None
        self._discovered: dict[str, Any] = {}
        self._sessions: LRUCache[Trust, CallerSession] = LRUCache(_TRUSTS_KEPT)
        self._keeping = Lock()

    def log_in(self) -> str | None:
        """The id of the server's own user, which is asked for once."""
        if not self._user:
            Session(self._config, self._own).region()  # A region that the cloud lacks must stop the server's start.
            with own_errors():
                self._user = self._own.get_user_id()
        return self._user

    def verify(self, token: str) -> Verified:
        document = _part(self._look_up(token), "token")
        said = access.AccessInfoV3({"token": document}, token)
        if not (said.project_id and said.user_id and said.expires):
            raise LoginFailed("the token is not scoped to a project")
        roles = frozenset(name.lower() for name in said.role_names or ())
        caller = Caller(
            user=said.user_id,
            user_name=said.username or "",
            project=said.project_id,
            project_name=said.project_name or "",
            roles=roles,
            in_admin_project=said.is_admin_project,
            user_domain=document["user"].get("domain", {}).get("id", ""),
            project_domain=document["project"].get("domain", {}).get("id", ""),
            token=token,
        )
        session = CallerSession(self._config, self._http(AccessInfoPlugin(said)), token, _BAD_TOKEN)
        return Verified(caller, tuple(said.role_ids or ()), said.expires.timestamp(), session)

    def sign_in(self, login: Login) -> str:
        reply = self._ask(self._http(None), "POST", "auth/tokens?nocatalog", {}, {"auth": _auth(login)})
        if not reply.ok or "X-Subject-Token" not in reply.headers:
            raise LoginFailed("Keystone did not accept that. Check each field, and that the user has a role there")
        return reply.headers["X-Subject-Token"]

    def sign_out(self, token: str) -> None:
        reply = self._ask(self._http(None), "DELETE", "auth/tokens", {"X-Auth-Token": token, "X-Subject-Token": token})
        if reply.status_code == HTTPStatus.FORBIDDEN:
            raise CloudError("Keystone does not let a token revoke itself", reply.status_code)

    def delegate(self, verified: Verified) -> Trust | None:
        # An application credential is bound to its project.
        if isinstance(self._own.auth, v3.ApplicationCredential):
            return None
        caller = verified.caller
        wanted = {
            "trustor_user_id": caller.user,
            "trustee_user_id": self.log_in(),
            "project_id": caller.project,
            "impersonation": True,
            # Aodh, Mistral, Blazar and Magnum make trusts of their own from it. It must have no end: theirs would
            # inherit that, and Keystone refuses a second trust with the same end between the same users.
            "allow_redelegation": True,
            "roles": [{"id": role} for role in verified.role_ids],
        }
        reply = self._ask(
            self._http(None), "POST", "OS-TRUST/trusts", {"X-Auth-Token": caller.token}, {"trust": wanted}
        )
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            raise Lapsed(_BAD_TOKEN, reply.status_code)
        if not reply.ok:
            return None
        return Trust(_part(reply, "trust")["id"], caller.user, tuple(sorted(caller.roles)), redelegates=True)

    def session_of(self, trust: Trust) -> CallerSession:
        with self._keeping:
            if trust not in self._sessions:
                self._sessions[trust] = self._new_session(trust)
            return self._sessions[trust]

    def works(self, trust: Trust, caller: Caller | None) -> bool:
        if caller and self._is_known_to_work(trust, caller):
            return True
        # A new login, since Keystone may still accept a token that the trust gave earlier.
        session = self._new_session(trust)
        try:
            session.account()
        except Lapsed:
            return False
        with self._keeping:
            self._sessions[trust] = session  # The request's job reuses this login.
        return True

    def revoke(self, trust: Trust, token: str, *, may_be_passed_on: bool) -> None:
        """A trustee may not delete a trust, but the user whom it impersonates may.

        Keystone would also delete the trusts that were made from it, and an alarm would then fire in vain. So a trust
        stays for as long as one of those does.
        """
        session, trusts = self.session_of(trust), f"{self._url}/OS-TRUST/trusts"
        given = []
        if may_be_passed_on:
            with suppress(Lapsed):  # The cloud's policy may forbid the list.
                given = session.ask_keystone("GET", trusts, trustor_user_id=trust.user)["trusts"]
        if any(other.get("redelegated_trust_id") == trust.id for other in given):
            return
        if not (token and self._about_trust("DELETE", trust, token).ok):
            with suppress(Lapsed):
                session.ask_keystone("DELETE", f"{trusts}/{trust.id}")

    def close(self) -> None:
        self._own.session.close()

    def _is_known_to_work(self, trust: Trust, caller: Caller) -> bool:
        """Its own user's token shows that the user has its roles. That spares a login, which hashes a password."""
        if caller.user != trust.user or not caller.roles.issuperset(trust.roles):
            return False
        reply = self._about_trust("GET", trust, caller.token)
        return reply.ok and _part(reply, "trust").get("trustee_user_id") == self.log_in()

    def _about_trust(self, method: str, trust: Trust, token: str) -> requests.Response:
        try:
            return self._ask(self._http(None), method, f"OS-TRUST/trusts/{trust.id}", {"X-Auth-Token": token})
        except CloudError as error:
            raise type(error)(str(error).replace(trust.id, MASK), error.status) from None

    def _look_up(self, token: str) -> requests.Response:
        """A token may check itself, unless it impersonates a user through a trust. A service may check any."""
        subject = {"X-Subject-Token": token}
        reply = self._ask(self._http(None), "GET", "auth/tokens", {"X-Auth-Token": token, **subject})
        if reply.status_code == HTTPStatus.FORBIDDEN:
            reply = self._ask(self._own, "GET", "auth/tokens", subject)
        if reply.status_code == HTTPStatus.FORBIDDEN:
            raise LoginFailed("to check a token that a trust gave, the server's login needs the role service")
        if not reply.ok:
            raise Lapsed(_BAD_TOKEN, reply.status_code)
        return reply

    def _new_session(self, trust: Trust) -> CallerSession:
        options = {name: value for name, value in self._config.get_auth_args().items() if not name.startswith(_SCOPES)}
        with own_errors():
            loader: loading.BaseLoader[BaseAuthPlugin] = loading.get_plugin_loader(self._config.config["auth_type"])
            login = loader.load_from_options(**options, trust_id=trust.id)
        return CallerSession(self._config, self._http(login), trust.id, _BAD_TRUST)

    def _http(self, login: BaseAuthPlugin | None) -> Http:
        own = self._own
        # The connections are shared, but not the cookies.
        plain = requests.Session()
        plain.adapters = own.session.adapters
        return Http(
            login,
            plain,
            verify=own.verify,
            cert=own.cert,
            timeout=own.timeout,
            app_name=own.app_name,
            discovery_cache=self._discovered,
        )

    def _ask(self, http: Http, method: str, path: str, headers: dict[str, str], body: Any = None) -> requests.Response:
        headers = {"Accept": "application/json", **headers}
        with own_errors():
            reply = http.request(f"{self._url}/{path}", method, body, headers=headers, raise_exc=False, log=False)
        if is_away(reply.status_code):
            raise Unanswered(f"Keystone answered with status {reply.status_code}", reply.status_code)
        return reply


def _auth(login: Login) -> dict[str, Any]:
    if login.credential:
        credential = {"id": login.credential, "secret": login.secret}
        return {"identity": {"methods": ["application_credential"], "application_credential": credential}}
    domain = {"name": login.domain}
    user = {"name": login.user, "domain": domain, "password": login.secret}
    project = {"id": login.project} if _ID.fullmatch(login.project) else {"name": login.project, "domain": domain}
    return {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": {"project": project}}


def _part(reply: requests.Response, key: str) -> Any:
    body = body_of(reply)
    if not isinstance(body, dict) or key not in body:
        raise Unanswered(f"Keystone's answer holds no {key}")
    return body[key]
