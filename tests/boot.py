"""Reads a server's user data as its guest would."""

import email
import json
from base64 import b64decode

from stoker.sandbox.identity import ADMIN_PROJECT


def user_data(stack, sandbox, path="host"):
    reply = sandbox.request("compute", "GET", f"/servers/{stack.ids()[path]}", version="2.3", project=ADMIN_PROJECT)
    return b64decode(reply.body["server"]["OS-EXT-SRV-ATTR:user_data"] or "")


def parts(message):
    return {part.get_filename(): part for part in email.message_from_bytes(message).get_payload()}


def boot_metadata(stack, sandbox, path="host"):
    return json.loads(parts(user_data(stack, sandbox, path))["cfn-init-data"].get_payload())
