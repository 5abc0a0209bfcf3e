"""Calls through openstacksdk. They block, and importing this module is slow."""

import copy
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from http import HTTPStatus
from threading import Lock
from typing import Any

import requests
from keystoneauth1 import exceptions as keystone
from keystoneauth1.adapter import Adapter
from keystoneauth1.discover import EndpointData
from keystoneauth1.identity import BaseIdentityPlugin
from keystoneauth1.session import Session as Http
from keystoneauth1.session import TCPKeepAliveAdapter
from openstack.config.cloud_region import CloudRegion
from openstack.exceptions import SDKException

from stoker.cloud.errors import CloudError, LoginFailed, Unanswered, no_region, refusal
from stoker.cloud.login import read_login
from stoker.cloud.login_choice import LoginChoice
from stoker.cloud.services import NoService, service_of
from stoker.cloud.transport import IN_FLIGHT, Account, Reply, Request

_TIMEOUT = 120
"""Seconds, unless the cloud's `api_timeout` says otherwise."""
_CORE = ("compute", "network", "block-storage", "image")
_VERSION_IN_URL = re.compile(r"(/v[0-9.]+)?/*\Z")
_PROJECT_PLACEHOLDER = re.compile(r"[%$]\((?:project|tenant)_id\)s")
_NOT_NOW = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
LIBRARIES = ("openstack", "keystoneauth", "keystoneauth1", "stevedore", "urllib3", "os_service_types")

for _library in LIBRARIES:
    logging.getLogger(_library).addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module=rf"{_library}(\.|$)")


def configure(choice: LoginChoice) -> tuple[CloudRegion, Http]:
    """A cloud's settings, and its login with Stoker's time-out and connection pool."""
    config, http = read_login(choice)
    http.timeout = http.timeout or _TIMEOUT
    for scheme in ("http://", "https://"):
        http.mount(scheme, TCPKeepAliveAdapter(pool_maxsize=len(_CORE) * IN_FLIGHT))
    return config, http


class Session:
    """One login, shared by the pool's threads."""

    def __init__(self, config: CloudRegion, http: Http, other_region: str | None = None) -> None:
        self._config = config
        self._other_region = other_region
        """If it is set, the catalog alone gives the addresses. Those in the settings are of their own region."""
        self._http = http
        self._adapters: dict[str, Adapter] = {}
        self._discovering = Lock()

    def in_region(self, region: str) -> "Session":
        """The same login and connections, with another region's endpoints."""
        other = copy.copy(self)
        other._other_region, other._adapters, other._discovering = region, {}, Lock()
        return other

    @property
    def timeout(self) -> float | None:
        return self._http.timeout

    @property
    def interface(self) -> Any:
        return self._config.get_interface()

    def is_of_keystone(self, url: str) -> bool:
        """Whether this is the address of its own Keystone, as the settings or the catalog have it."""
        listed = (it.url for it in self._endpoints("identity"))
        own = (
            _VERSION_IN_URL.sub("", it, count=1) for it in (self._config.get_auth_args().get("auth_url"), *listed) if it
        )
        return _VERSION_IN_URL.sub("", url, count=1) in own

    def account(self) -> Account:
        with self._own_errors():
            project = self._http.get_project_id()
        if not project:
            raise LoginFailed("the login names no project")
        return project, self.region()

    def region(self) -> str:
        """The login's region, or else the catalog's only one, so that naming that later is not taken for a move."""
        if other := self._other_region:
            if other not in (regions := self._regions(None) - {""}):
                raise no_region(other, regions)
            return other
        if not (named := self._config.get_region_name()):
            regions = self._regions(*_CORE)
            return regions.pop() if len(regions) == 1 else ""
        has_own_addresses = any(name.endswith("endpoint_override") for name in self._config.config)
        if not has_own_addresses and (regions := self._regions(None) - {""}) and named not in regions:
            raise LoginFailed(f"it has no region {named}, only {', '.join(sorted(regions))}")
        return named

    def user(self) -> str:
        with self._own_errors():
            return self._http.get_user_id() or ""

    def token(self) -> str:
        with self._own_errors():
            return self._http.get_token() or ""

    def drop_token(self) -> None:
        """The next call logs in again."""
        self._http.invalidate()

    def tls(self) -> dict[str, Any]:
        """The login's own settings, as `requests` takes them."""
        return {"verify": self._http.verify, "cert": self._http.cert}

    def endpoint(self, service: str) -> str | None:
        with self._own_errors():
            return None if self._is_switched_off(service) else _address(self._listed(service))

    def newest_version(self, service: str) -> str | None:
        with self._own_errors():
            endpoint = self._adapter(service).get_endpoint_data()
        if endpoint and endpoint.max_microversion:
            return ".".join(map(str, endpoint.max_microversion))
        # Some clouds refuse discovery. A service that has microversions still says which one it takes for the latest.
        reply = self.send(Request(service, "GET", service_of(service).probe or "", {"limit": 1}, version="latest"))
        if is_away(reply.status):
            raise Unanswered(str(refusal(reply.status, reply.body, service_of(service).title)), reply.status)
        found = re.search(r"\d+\.\d+", reply.header("openstack-api-version") or "")
        return found[0] if found else None

    def send(self, request: Request) -> Reply:
        sent: dict[str, Any] = (
            {"data": request.body.encode()} if isinstance(request.body, str) else {"json": request.body}
        )
        as_stored = request.headers.get("Accept-Encoding") == "identity"
        with self._own_errors():
            response = self._adapter(request.service).request(
                request.path,
                request.method,
                params=request.params,
                microversion=request.version,
                microversion_service_type=request.service,
                headers={"Accept": "application/json", **request.headers},
                raise_exc=False,
                log=False,
                stream=as_stored,
                **sent,
            )
            if as_stored:  # Whoever uploads to Swift chooses this header, and a small gzip can fill the memory.
                response.raw.headers.discard("Content-Encoding")
            content = response.content
        if response.ok and "Accept" in request.headers:
            return Reply(response.status_code, content.decode(errors="replace"), response.headers)
        body = body_of(response)
        if response.ok and isinstance(body, str) and request.method == "GET":
            raise Unanswered(f"the {request.service} service did not answer in JSON")
        return Reply(response.status_code, body, response.headers)

    def close(self) -> None:
        self._http.session.close()

    def _regions(self, *services: str | None) -> set[str]:
        """Those in which the catalog has one of these services. None stands for any service."""
        return {each.region_name or "" for each in self._endpoints(*services)}

    def _endpoints(self, *services: str | None) -> list[EndpointData]:
        login = self._http.auth
        with self._own_errors():
            catalog = login.get_access(self._http).service_catalog if isinstance(login, BaseIdentityPlugin) else None
        endpoints = [catalog.get_endpoints_data(service_type=name) for name in services] if catalog else []
        return [each for found in endpoints for same in found.values() for each in same]

    def _adapter(self, service: str) -> Adapter:
        with self._discovering:
            if service not in self._adapters:
                self._adapters[service] = self._discover(service)
            return self._adapters[service]

    def _listed(self, service: str) -> Adapter:
        """A bare adapter: the library's own would take retries, a cache and a microversion from `clouds.yaml`."""
        config = self._config
        return Adapter(
            self._http,
            service_type=config.get_service_type(service),
            service_name=config.get_service_name(service),
            interface=config.get_interface(service),
            region_name=self._other_region or config.get_region_name(service),
            endpoint_override=None if self._other_region else self._override(service),
        )

    def _discover(self, service: str) -> Adapter:
        adapter, known = self._listed(service), service_of(service)
        major, root = known.major, known.root
        if self._is_switched_off(service) or not (address := _address(adapter)):
            raise NoService(service)
        if not major:
            adapter.endpoint_override = _VERSION_IN_URL.sub(root, address, count=1) if root else address
        elif not adapter.endpoint_override:
            adapter.version = major
        elif found := adapter.get_endpoint_data():
            versioned = found.get_versioned_data(self._http, min_version=major, max_version=f"{major}.latest")
            adapter.endpoint_override = versioned.url
        return adapter

    def _override(self, service: str) -> str | None:
        url = self._config.get_endpoint(service)
        return url and _PROJECT_PLACEHOLDER.sub(lambda _: self._http.get_project_id() or "", url)

    def _is_switched_off(self, service: str) -> bool:
        """By a setting such as `has_dns: false`, for a service that the catalog lists but that cannot be used."""
        return str(self._config.config.get(f"has_{service.replace('-', '_')}")).lower() == "false"

    def _own_errors(self) -> AbstractContextManager[None]:
        return own_errors()


def _address(adapter: Adapter) -> str | None:
    try:
        return adapter.get_endpoint()
    except keystone.EndpointNotFound:
        return None


def body_of(response: requests.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return response.text or None


def is_away(status: int) -> bool:
    """Whether this status means that Keystone is unavailable, and not that it refused the login."""
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _NOT_NOW


@contextmanager
def own_errors() -> Iterator[None]:
    try:
        yield
    except keystone.HttpError as error:
        # Only Keystone's answers are raised: its 404 must not pass for the loss of the object that was asked for.
        said = refusal(error.http_status, error.message if error.response is None else body_of(error.response))
        raise (Unanswered if is_away(error.http_status) else LoginFailed)(str(said), said.status) from error
    except (keystone.ConnectionError, keystone.DiscoveryFailure, requests.RequestException) as error:
        raise Unanswered(str(error)) from error
    except (keystone.ClientException, SDKException, OSError) as error:
        raise CloudError(str(error)) from error
