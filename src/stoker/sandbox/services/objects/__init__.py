"""Swift. An object's content is text, and ACLs are kept but grant nothing: only an owner or a temp URL gets in."""

from stoker.sandbox.services.objects.routing import api

__all__ = ["api"]
