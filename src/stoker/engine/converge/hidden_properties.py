"""Marks as secret the parts of a holder's properties that go to a hidden parameter, at any depth.

A group's properties hold those of its members, which may be groups again. This reads the members' templates, and does
not wait for the walk to open them: the holder is recorded before its members are, and a group may have none.
"""

from contextlib import suppress

from msgspec.structs import replace

from stoker.engine.converge.tree import Node, Stack
from stoker.model.errors import InputError
from stoker.model.values import is_secret
from stoker.resources.holder import HolderType, TemplateResource
from stoker.resources.recipients import TemplateRecipients
from stoker.resources.wanted import Wanted
from stoker.template import Bundle, Registry


class HiddenProperties:
    def __init__(self) -> None:
        self._copies: dict[Bundle, Bundle] = {}

    def marked(self, node: Node, kind: HolderType, wanted: Wanted, bundle: Bundle, registry: Registry) -> Wanted:
        """`registry` is the one that the holder's nested stack gets."""
        if isinstance(kind, TemplateResource):  # Its own template says what is hidden, and the walk has read that.
            return wanted
        nested = TemplateRecipients(self._copy_of(bundle, node.stack), node.stack.template, registry)
        marked = dict(kind.hide(wanted.marked, nested))
        node.stack.tree.secrets.learn(marked)
        secrets = (name for name, value in marked.items() if is_secret(value))
        return replace(wanted, marked=marked, secrets=tuple(dict.fromkeys((*wanted.secrets, *secrets))))

    def _copy_of(self, bundle: Bundle, stack: Stack | None) -> Bundle:
        """Loading a template reports its faults to the bundle. A copy is used, since this one may never be opened."""
        if bundle not in self._copies:
            self._copies[bundle] = Bundle(bundle.input, bundle.limits, bundle.template)
        while stack:  # A member's type may be a file name that is relative to a template above.
            with suppress(InputError):
                self._copies[bundle].load(stack.template.file)
            stack = stack.holder.stack if stack.holder else None
        return self._copies[bundle]
