"""Puts a login together from `clouds.yaml` and the `OS_*` variables, as the `openstack` command does.

openstacksdk on its own ignores the variables once a cloud is named. Importing this module is slow.
"""

import os
from collections.abc import Mapping
from typing import Any

from keystoneauth1 import loading
from keystoneauth1.session import Session as Http
from openstack.config import OpenStackConfig
from openstack.config.cloud_region import CloudRegion

from stoker.cloud.errors import LoginFailed, NoPassword
from stoker.cloud.login_choice import LoginChoice

_SETTINGS = ("auth_type", "interface", "cacert", "cert", "key", "default_domain", "identity_api_version")
"""What the `openstack` command takes from variables, besides the region and the options of the login plug-ins."""
_OLD_NAMES = {"tenant_name": "project_name", "tenant_id": "project_id"}
_SELECTORS = frozenset(("cloud", "region_name", "client_config_file", "client_secure_file"))
_WITH_DEFAULT_DOMAIN = ("password", "v3password", "v3totp")


def read_login(choice: LoginChoice) -> tuple[CloudRegion, Http]:
    """A cloud's settings, and its login, which is not tried yet. This is where a missing password is asked for."""
    try:
        config = _Clouds(choice).chosen()
        return config, config.get_session()
    except LoginFailed:
        raise
    except (KeyError, IndexError):
        # The library fills in `{name}` in the settings. Its error would quote a part of one, which may be a secret.
        raise LoginFailed("a setting is missing, or has a {name} in it that stands for no other setting") from None
    except Exception as error:
        # The files are the user's, and the library lets any parser's or plug-in's error through.
        raise LoginFailed(str(error)) from error


class _Clouds(OpenStackConfig):
    def __init__(self, choice: LoginChoice) -> None:
        self._choice = choice
        variables = {name[3:].lower(): text for name, text in os.environ.items() if name.startswith("OS_") and text}
        if "service_provider" in variables:
            raise LoginFailed("OS_SERVICE_PROVIDER is set, and Keystone-to-Keystone federation is not supported")
        self._variables = _login_variables(variables)
        defaults = {"auth_type": "admin_token"} if {"endpoint", "token"} <= variables.keys() else {}
        super().__init__(override_defaults=defaults, pw_func=self._ask, app_name="stoker")

    def chosen(self) -> CloudRegion:
        region = self._choice.named_region
        if described := self.cloud_config["clouds"].get(self.envvar_key):
            # The library takes OS_REGION_NAME for that cloud's only region, and would refuse any other.
            described["region_name"] = region or ""
        return self.get_one(self._choice.cloud, region_name=region, **self._variables)

    def auth_config_hook(self, config: dict[str, Any]) -> dict[str, Any]:
        """The library calls this after it has merged the settings, and before it loads the login plug-in."""
        auth = config["auth"]
        for name in self._variables.keys() & config.keys():
            auth.pop(name, None)  # Or the file's value would win.
        if str(config.get("identity_api_version")) == "3" and config["auth_type"] in _WITH_DEFAULT_DOMAIN:
            for domain in ("user_domain", "project_domain"):
                if not (auth.get(f"{domain}_id") or auth.get(f"{domain}_name")):
                    auth[f"{domain}_id"] = config.get("default_domain") or "default"
        return config

    def _ask(self, prompt: str | None = None) -> str:
        what = (prompt or "password").rstrip(": ").replace("Password", "password")
        ask = self._choice.ask_password
        if answer := ask and ask(f"{what[0].upper()}{what[1:]} for cloud {self._choice.name}: "):
            return answer
        raise NoPassword(f"no {what} was given")


def _login_variables(variables: Mapping[str, str]) -> dict[str, Any]:
    """Those that the `openstack` command reads."""
    if variables.keys() <= _SELECTORS:  # Loading every plug-in takes time.
        return {}
    loaders: Mapping[str, loading.BaseLoader[Any]] = loading.get_available_plugin_loaders()
    options = {it.name.replace("-", "_") for loader in loaders.values() for it in loader.get_options()}
    known = {*_SETTINGS, *options} - _OLD_NAMES.keys()
    renamed = {new: variables[old] for old, new in _OLD_NAMES.items() if old in variables}
    return renamed | {name: variables[name] for name in known & variables.keys()}
