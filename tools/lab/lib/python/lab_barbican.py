"""Barbican's API. Its own WSGI module looks for the paste file only under /etc."""

import os

from paste import deploy

application = deploy.loadapp(f"config:{os.environ['LAB_PASTE_FILE']}")
