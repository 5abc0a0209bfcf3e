"""Wraps a user's text, with the server's metadata, as each `user_data_format` asks. Pure."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlsplit

from stoker.model.guest_urls import Access
from stoker.resources.base import StepFailed
from stoker.resources.mime import Part, multipart, parts_of, text_part
from stoker.resources.nova import boot_parts

_METADATA = "cfn-init-data"
_IGNITION_FOLDERS = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")


def for_cfn_tools(script: str, metadata: Mapping[str, Any], access: Access | None, login: str = "") -> str:
    if not metadata:
        return _without_metadata(script, login)
    stored = _stored(_METADATA, json.dumps(metadata, sort_keys=True))
    return multipart([*_running(script, login), stored, *(_way_back(access) if access else ())])


@lru_cache(8)
def _without_metadata(script: str, login: str) -> str:
    """Cached, since a group's members often share it, and building it takes longer than the rest of their create."""
    return multipart(_running(script, login))


def _running(script: str, login: str) -> list[Part]:
    runner = text_part(boot_parts.RUNNER, "x-shellscript", "loguserdata.py")
    return [*_preamble(login), _stored("cfn-userdata", script), runner]


def for_deployments(text: str, metadata: Mapping[str, Any]) -> str:
    written = json.dumps(metadata, sort_keys=True)
    if config := _as_ignition(text):
        return _with_metadata_files(config, written)
    # cloud-init tells what a plain part is by its first line.
    own = parts_of(text) or ([text_part(text, "plain")] if text else [])
    return multipart([*_preamble(), *own, _stored(_METADATA, written)])


def _preamble(login: str = "") -> Iterator[Part]:
    user = f"user: {{name: {login}}}\n" if login else ""
    yield text_part(boot_parts.CLOUD_CONFIG + user, "cloud-config", "cloud-config")
    yield text_part(boot_parts.BOOTHOOK, "cloud-boothook", "boothook.sh")
    yield text_part(boot_parts.PART_HANDLER, "part-handler", "part-handler.py")


def _stored(filename: str, text: str) -> Part:
    """One that our part handler writes to a file."""
    return text_part(text, "x-cfninitdata", filename)


def _way_back(access: Access) -> Iterator[Part]:
    """The cfn-tools take the port from the end of one file, and the host from another."""
    url = urlsplit(access.url)
    is_secure = url.scheme == "https"
    origin = url.netloc if url.port else f"{url.netloc}:{443 if is_secure else 80}"
    yield _stored("cfn-metadata-server", url._replace(netloc=origin).geturl())
    yield _stored("cfn-boto-cfg", boot_parts.BOTO_CONFIG.format(is_secure=is_secure, host=origin.rpartition(":")[0]))
    key, secret = access.credential.key, access.credential.secret
    yield _stored("cfn-credentials", f"AWSAccessKeyId={key}\nAWSSecretKey={secret}\n")


def _as_ignition(text: str) -> dict[str, Any] | None:
    try:
        config: dict[str, Any] = json.loads(text)
        return config if config["ignition"]["version"] else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _with_metadata_files(config: dict[str, Any], metadata: str) -> str:
    storage = config.setdefault("storage", {})
    if not isinstance(storage, dict) or not isinstance(files := storage.setdefault("files", []), list):
        raise StepFailed("user_data is an Ignition config, so its 'storage' must be a map, and 'files' in that a list")
    file = {"mode": 0o600, "contents": {"source": f"data:,{quote(metadata)}"}}
    if str(config["ignition"]["version"]).startswith("2."):
        file["filesystem"] = "root"
    files.extend({"path": f"{folder}/{_METADATA}", **file} for folder in _IGNITION_FOLDERS)
    return json.dumps(config)
