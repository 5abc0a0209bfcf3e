"""A browser's session: the cookie that stands for a token, and the check that no other page can use it."""

from urllib.parse import urlsplit

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from stoker.api.frontend import ServerFrontend, own_url
from stoker.api.replies import bad_request, forbidden
from stoker.api.tokens import token_in
from stoker.model.callers import Caller, Login
from stoker.service.command.remote.routes import PREFIX

COOKIE = "stoker_session"

OWN_HEADER = "X-Stoker-Console"
"""Stops forged requests: a form cannot send this header, and another site's script fails the CORS preflight."""


def is_from_browser(request: Request) -> bool:
    """Whether it goes by the session. A proxy may add a bearer token of its own to the page's calls."""
    if "x-auth-token" in request.headers:
        return False
    return OWN_HEADER in request.headers or (COOKIE in request.cookies and not token_in(request.headers))


class Browser:
    """One call from the server's own page. It refuses one from any other."""

    def __init__(self, frontend: ServerFrontend, request: Request) -> None:
        _require_own_page(request, frontend.public_url or "")
        origin, public = request.headers.get("origin") or own_url(request), frontend.public_url or ""
        self._is_secure = origin.startswith("https://")
        self._path = urlsplit(public).path if f"{public}/".startswith(f"{origin}/") else ""
        """Where a proxy has put the server."""
        self.sessions = frontend.stack_server.sessions
        self.session = request.cookies.get(COOKIE)

    async def caller(self) -> Caller:
        return await self.sessions.caller(self.session)

    def set_cookie(self, response: Response) -> None:
        response.set_cookie(
            COOKIE,
            self.session or "",
            max_age=None if self.session else 0,
            path=f"{self._path}{PREFIX}/",
            secure=self._is_secure,
            httponly=True,
            samesite="strict",
        )


class SignedOut(Struct, frozen=True):
    revoked: bool
    """Keystone has revoked the session's token."""


async def sign_in(
    browser: Browser, secret: str, user: str = "", project: str = "", domain: str = "Default", credential: str = ""
) -> None:
    """Sets the session's cookie, for a user's password or for an application credential's secret."""
    if not (secret and (credential or (user and project))):
        raise bad_request("give a user, a project and a password, or an application credential and its secret")
    login = Login(secret=secret, credential=credential, user=user, project=project, domain=domain or "Default")
    browser.session = await browser.sessions.begin(login)


async def sign_out(browser: Browser) -> SignedOut:
    """Clears the session's cookie, and revokes its token."""
    session, browser.session = browser.session, None
    return SignedOut(await browser.sessions.end(session))


def _require_own_page(request: Request, public_url: str) -> None:
    """A cookie is sent from another port of the same host too, so SameSite is not enough."""
    hosts = {own_url(request).partition("://")[2], urlsplit(public_url).netloc}
    if (site := request.headers.get("sec-fetch-site")) is not None:
        is_own = site == "same-origin"
    else:  # A browser sends Sec-Fetch-Site only over TLS or to loopback.
        is_own = "origin" not in request.headers or request.headers["origin"].partition("://")[2] in hosts - {""}
    if not is_own or OWN_HEADER not in request.headers:
        raise forbidden("only the console's own page may use a session")
