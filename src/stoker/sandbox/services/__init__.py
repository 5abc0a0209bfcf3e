"""The simulated services. Each module or package here is one, and has an `api`."""

from importlib import import_module
from pkgutil import iter_modules

from stoker.sandbox.api import Api

_CORE = ("compute", "network", "block-storage", "image")
"""They come first wherever the sandbox lists its services or objects."""

_APIS: dict[str, Api] = {
    api.service: api for api in (import_module(f"{__name__}.{module.name}").api for module in iter_modules(__path__))
}
SERVICES = {service: _APIS[service] for service in (*_CORE, *sorted(_APIS))}
"""By their type in the catalog."""
KINDS = {name: kind for api in SERVICES.values() for name, kind in api.kinds.items()}
