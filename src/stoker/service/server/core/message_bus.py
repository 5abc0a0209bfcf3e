"""Sends notifications through oslo.messaging, which is an extra. Importing this module is slow."""

import logging
import socket
from collections.abc import Mapping
from typing import Any

import oslo_messaging
from oslo_config import cfg
from oslo_context.context import RequestContext
from stevedore import ExtensionManager

from stoker.model.errors import InputError, Location, Problem, suggest

_HEATS_OPTIONS = [
    cfg.StrOpt("host", default=socket.gethostname()),
    cfg.StrOpt("default_publisher_id"),
    cfg.StrOpt("default_notification_level", default="INFO"),
]
_LEVELS = ("audit", "debug", "info", "warn", "warning", "error", "critical", "sample")
_FOR_EVER = 1_000_000
"""Retries. With -1, oslo.messaging drops a message at once if it has to make a new connection, and cannot."""
_SECTION = "[oslo_messaging_notifications]"


class MessageBus:
    """It connects at the first `send`, which blocks for as long as the broker is away."""

    def __init__(self, path: str) -> None:
        """The file has the form of `heat.conf`. No error quotes it, since it holds passwords."""
        self._where = Location(path)
        logging.getLogger("oslo.messaging.notification").setLevel(logging.INFO)  # For the driver 'log'.
        try:
            self._notifier, self._level = self._configured(path)
        except (cfg.ConfigFilesNotFoundError, cfg.ConfigFilesPermissionDeniedError, OSError):
            raise self._bad("cannot read the notifications' file") from None
        except (cfg.Error, ValueError):
            raise self._bad("the notifications' file has a bad line or value", "Write it like heat.conf.") from None
        except oslo_messaging.MessagingException:
            hint = "It looks like rabbit://USER:PASSWORD@HOST:5672/. Kafka needs the package confluent-kafka."
            raise self._bad("oslo.messaging cannot use this transport_url", hint) from None

    def send(self, event_type: str, payload: Mapping[str, Any], request_id: str, *, is_error: bool) -> None:
        context = RequestContext(
            user_id=payload["user_identity"],
            project_id=payload["tenant_id"],
            user_name=payload["username"],
            request_id=request_id or None,
            overwrite=False,
        )
        getattr(self._notifier, "error" if is_error else self._level)(context, event_type, payload)

    def _configured(self, path: str) -> tuple[Any, str]:
        conf = cfg.ConfigOpts()
        conf.register_opts(_HEATS_OPTIONS)
        conf([], default_config_files=[path], default_config_dirs=[], use_env=False)
        oslo_messaging.set_transport_defaults("heat")
        transport = oslo_messaging.get_notification_transport(conf)
        drivers, level = conf.oslo_messaging_notifications.driver, conf.default_notification_level.lower()
        known = ExtensionManager("oslo.messaging.notify.drivers").entry_points_names()
        if not drivers:
            raise self._bad("the file names no driver", f"Add 'driver = messagingv2' under {_SECTION}.")
        if unknown := [it for it in drivers if it not in known]:
            raise self._bad(f"there is no notification driver '{unknown[0]}'", suggest(unknown[0], known))
        has_url = conf.oslo_messaging_notifications.transport_url or conf.transport_url != "rabbit://"
        if not has_url and any(it.startswith("messaging") for it in drivers):
            raise self._bad("the file names no broker", f"Add a transport_url under {_SECTION}.")
        if level not in _LEVELS:
            raise self._bad("default_notification_level is not a level", suggest(level, _LEVELS))
        publisher = conf.default_publisher_id or f"orchestration.{conf.host}"
        retry = conf.oslo_messaging_notifications.retry
        retry = _FOR_EVER if retry < 0 else retry
        return oslo_messaging.Notifier(transport, publisher, serializer=_Serializer(), retry=retry), level

    def _bad(self, message: str, hint: str = "") -> InputError:
        return InputError(Problem(message, self._where, hint))


class _Serializer(oslo_messaging.NoOpSerializer):  # type: ignore[misc]
    def serialize_context(self, ctxt: Any) -> Any:
        return ctxt.to_dict()
