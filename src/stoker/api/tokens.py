"""Where a request carries its token."""

from starlette.datastructures import Headers


def token_in(headers: Headers) -> str | None:
    """An OAuth2 access token from Keystone is an ordinary token. A proxy may add an `Authorization` of its own."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    return headers.get("x-auth-token") or (bearer.strip() if scheme.lower() == "bearer" else None) or None
