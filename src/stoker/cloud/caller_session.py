"""Sessions in which a server acts for a caller. Like `session`, this is slow to import."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from keystoneauth1.session import Session as Http
from openstack.config.cloud_region import CloudRegion

from stoker.cloud.errors import CloudError, Lapsed, LoginFailed, refusal
from stoker.cloud.services import NoService
from stoker.cloud.session import Session, body_of, own_errors
from stoker.cloud.transport import Reply, Request
from stoker.model.values import MASK

_PROJECT_IN_URL = re.compile(r"(/v[0-9.]+/(?:[A-Za-z]+_)?)[^/]+/?\Z")
"""Swift puts a prefix, such as `AUTH_`, before the project's id."""


class CallerSession(Session):
    """A session that acts with a caller's token or trust, and masks that secret in every error."""

    def __init__(self, config: CloudRegion, http: Http, secret: str, lapsed: str) -> None:
        super().__init__(config, http)
        self._secret = secret
        self._lapsed = lapsed

    def send(self, request: Request) -> Reply:
        reply = super().send(request)
        if reply.status == HTTPStatus.UNAUTHORIZED and isinstance(refusal(reply.status, reply.body), LoginFailed):
            raise Lapsed(self._lapsed, reply.status)
        return reply

    def ask_keystone(self, method: str, url: str, **params: str) -> Any:
        """There, a refusal can only mean that the authority is gone."""
        with self._own_errors():
            return body_of(self._http.request(url, method, params=params, log=False))

    def _override(self, service: str) -> str | None:
        """An address in `clouds.yaml` may end in the server's own project."""
        url = super()._override(service)
        return url and _PROJECT_IN_URL.sub(lambda found: f"{found[1]}{self._http.get_project_id()}", url)

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            with own_errors():
                yield
        except LoginFailed as error:
            raise Lapsed(self._lapsed, error.status) from None
        except NoService:
            raise
        except CloudError as error:
            raise type(error)(str(error).replace(self._secret, MASK), error.status, error.kind) from None
