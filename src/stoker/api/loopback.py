"""The sandbox checks no token, so it answers only programs on this machine, and no page that a browser loads."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import Request

from stoker.api.frontend import own_url
from stoker.api.replies import forbidden


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def require_local(request: Request, public_url: str | None) -> None:
    own = own_url(request)
    public = urlsplit(public_url or "")
    # DNS rebinding: a web page can point its own name at 127.0.0.1, and is then of the same origin.
    name = _name(own)
    if not is_loopback(name) and name != public.hostname:
        raise forbidden("the sandbox answers only to a loopback address, or to the name in its --public-url")
    origins = (own, f"{public.scheme}://{public.netloc}")
    site = request.headers.get("sec-fetch-site", "none")
    if request.headers.get("origin", own) not in origins or site not in ("none", "same-origin"):
        raise forbidden("the sandbox does not answer a web page of another origin")


def _name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
