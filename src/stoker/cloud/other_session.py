"""A session with the login that a secret holds. Like `session`, this is slow to import."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from keystoneauth1 import loading
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session as Http
from keystoneauth1.session import TCPKeepAliveAdapter
from openstack.config.cloud_region import CloudRegion

from stoker.cloud.errors import CloudError, LoginFailed
from stoker.cloud.other_login import OtherLogin
from stoker.cloud.services import NoService
from stoker.cloud.session import Session, own_errors
from stoker.cloud.transport import IN_FLIGHT
from stoker.model.values import MASK

_SECRET_OPTIONS = ("password", "token", "application_credential_secret")


class OtherSession(Session):
    """It takes no address and no client certificate from the caller's settings, unless it is of the same Keystone."""

    def __init__(self, own: Session, login: OtherLogin, region: str, may_call: Callable[[str], bool]) -> None:
        url = login.auth["auth_url"]
        is_own = own.is_of_keystone(url)
        if not (is_own or may_call(url)):
            raise LoginFailed("its auth_url is not this cloud's: ask the operator to list its host with --fetch-host")
        tls = own.tls() if is_own else {"verify": not login.insecure}
        http = Http(_plugin(login), timeout=own.timeout, **tls)
        if login.ca_cert and not (is_own or login.insecure):
            http.mount("https://", _Trusting(login.ca_cert))
        settings = {"region_name": region, "interface": own.interface if is_own else "public"}
        super().__init__(CloudRegion(config=settings), http, region)
        self._secrets = [login.auth[name] for name in _SECRET_OPTIONS if login.auth.get(name)]

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            with own_errors():
                yield
        except NoService:
            raise
        except CloudError as error:
            message = str(error)
            for secret in self._secrets:
                message = message.replace(secret, MASK)
            raise type(error)(message, error.status, error.kind) from None


class _Trusting(TCPKeepAliveAdapter):
    """Trusts a certificate authority that is given as text."""

    def __init__(self, ca_cert: str) -> None:
        try:
            self._context = ssl.create_default_context(cadata=ca_cert)
        except (ssl.SSLError, TypeError, ValueError):
            raise LoginFailed("the ca_cert is not a certificate in PEM form") from None
        super().__init__(pool_maxsize=IN_FLIGHT)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, options = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**options, "ssl_context": self._context}


def _plugin(login: OtherLogin) -> BaseAuthPlugin:
    loader: loading.BaseLoader[BaseAuthPlugin] = loading.get_plugin_loader(login.auth_type)
    known = {option.dest for option in loader.get_options()} | {"tenant_id", "tenant_name"}
    if not known.issuperset(login.auth):
        raise LoginFailed(f"its auth has a key that {login.auth_type} lacks; that takes {', '.join(sorted(known))}")
    try:
        with own_errors():
            return loader.load_from_options(**login.auth)
    except TypeError:
        raise LoginFailed(f"its auth lacks a key that {login.auth_type} needs") from None
