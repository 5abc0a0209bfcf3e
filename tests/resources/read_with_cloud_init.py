"""Has cloud-init's parser and part handlers read user data from stdin, into the folder that is given as the root.

It needs cloud-init on its path. No data source is used, and nothing in the user data is run but its part handler.
"""

import logging
import sys
from pathlib import Path

from cloudinit import handlers, helpers, settings, user_data
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.handlers.shell_script import ShellScriptPartHandler

logging.basicConfig(level=logging.WARNING)
root = Path(sys.argv[1])
sys.path.insert(0, str(root / "handlers"))
(root / "handlers").mkdir()


class Paths(helpers.Paths):
    def get_ipath(self, name=None):
        return self.get_ipath_cur(name)


def take(state, filename, payload, headers):
    if headers["Content-Type"] == "text/part-handler":
        payload = payload.replace('"/', f'"{root}/')
    handlers.walker_callback(state, filename, payload, headers)


paths = Paths({"cloud_dir": str(root / "cloud"), "run_dir": str(root / "run")})
registered = helpers.ContentHandlers()
for handler in (CloudConfigPartHandler(paths), ShellScriptPartHandler(paths)):
    registered.register(handler)
    handlers.call_begin(handler, None, settings.PER_INSTANCE)
state = {
    "handlers": registered,
    "handlerdir": str(root / "handlers"),
    "handlercount": 0,
    "data": None,
    "frequency": settings.PER_INSTANCE,
    "excluded": ["text/cloud-boothook"],
}
handlers.walk(user_data.UserDataProcessor(paths).process(sys.stdin.buffer.read()), take, state)
for handler in {handler for _, handler in registered.items()}:
    handlers.call_end(handler, None, settings.PER_INSTANCE)
