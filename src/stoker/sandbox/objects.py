"""Swift."""

from stoker.sandbox.api import Api

api = Api("http://object-store.sandbox.invalid/v1/AUTH_{project}")
