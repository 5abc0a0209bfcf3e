"""Stoker runs OpenStack Heat templates. The names here are its whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stoker.inputs.files import Source
    from stoker.model.changes import Action, Change, Disruption
    from stoker.model.errors import InputError, OperationFailed, StokerError
    from stoker.service.command.stoker import Stoker
    from stoker.service.common.plan import Plan
    from stoker.service.common.views import StackView

__all__ = [
    "Action",
    "Change",
    "Disruption",
    "InputError",
    "OperationFailed",
    "Plan",
    "Source",
    "StackView",
    "Stoker",
    "StokerError",
]

_MODULES = (
    "model.errors",
    "model.changes",
    "service.common.views",
    "inputs.files",
    "service.common.plan",
    "service.command.stoker",
)


def __getattr__(name: str) -> Any:
    # Imported on first use, lightest first, so that `stoker --help` starts at once.
    if name not in __all__:
        raise AttributeError(f"module 'stoker' has no attribute '{name}'")
    modules = (vars(import_module(f"stoker.{module}")) for module in _MODULES)
    return next(module[name] for module in modules if name in module)
