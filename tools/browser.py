"""Starts the machine's own Chromium, headless. It can reach nothing but loopback."""

import os
import shutil

from playwright.sync_api import Browser, Playwright

_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def launch(playwright: Playwright) -> Browser:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or "chromium"
    return playwright.chromium.launch(executable_path=program, args=_FLAGS)
