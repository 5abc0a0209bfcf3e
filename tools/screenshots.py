"""Takes a picture of each view of the console, and of a report, with healthy, failed and very large stacks.

python -m tools.screenshots. They go to build/screenshots, with how long each view of the large stack took to show.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from tools.bench.workloads import templates
from tools.browser import launch

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "build/screenshots"
STOKER = [sys.executable, "-m", "stoker"]
SCREENS = {"light": (1280, 760, "light"), "dark": (1280, 760, "dark"), "phone": (390, 800, "light")}
CHOSEN = {"web": "nodes/0/server", "shop": "nodes/1/server", "upgrade": "migrate/1", "large": "units/4000/r2"}
READY = {"tree": ".row", "graph": ".node", "timeline": ".bar"}
UPGRADE = """
heat_template_version: 2021-04-16
parameters:
  seconds: {type: number, default: 0.4}
resources:
  backup: {type: OS::Heat::TestResource, properties: {wait_secs: 0.3}}
  migrate:
    type: OS::Heat::ResourceGroup
    depends_on: backup
    properties:
      count: 2
      resource_def: {type: OS::Heat::TestResource, properties: {wait_secs: {get_param: seconds}, fail: true}}
  announce: {type: OS::Heat::TestResource, depends_on: migrate}
"""


def stoker(*words: str) -> None:
    subprocess.run([*STOKER, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def make_stacks(folder: Path) -> None:
    for name, template in templates("nested:4400").items():
        (folder / name).write_text(json.dumps(template))
    stoker("apply", "large", "-t", str(folder / "top.yaml"), "--yes")
    stoker("mark", "large", CHOSEN["large"])
    for name in ("web", "shop"):
        stoker("apply", name, "-t", str(ROOT / "examples/cluster/cluster.yaml"), "--yes")
    report = "--parameter", "flavor=m1.small;size=2", "--html", str(PICTURES / "report.html")
    stoker("plan", "web", *report)
    stoker("sandbox", "fail", "--stack", "shop", CHOSEN["shop"])
    stoker("sandbox", "stop", "--stack", "shop", "nodes/2/server")
    stoker("check", "shop")
    (folder / "upgrade.yaml").write_text(UPGRADE)
    stoker("apply", "upgrade", "-t", str(folder / "upgrade.yaml"), "--yes")


def take(browser: Browser, url: str, screen: str) -> None:
    width, height, scheme = SCREENS[screen]
    page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)

    def shoot(name: str, ready: str, since: float | None = None) -> None:
        page.locator(ready).first.wait_for()
        if since and name.startswith("large"):
            print(f"{screen} {name}: {time.monotonic() - since:.1f} s")
        page.screenshot(path=PICTURES / f"{screen}-{name}.png")

    page.goto((PICTURES / "report.html").as_uri())
    shoot("report", ".plan")
    page.route("**/stoker/v1/session*", lambda route: route.fulfill(status=401), times=1)  # The sandbox never asks.
    page.goto(f"{url}/console/")
    shoot("sign-in", "form")
    page.reload()
    _follow(page, "running")
    shoot("running", "progress")
    for stack, path in CHOSEN.items():
        page.goto(f"{url}/console/")
        shoot("stacks", ".pill")
        for view, ready in READY.items():
            began = time.monotonic()
            _follow(page, stack if view == "tree" else view)
            shoot(f"{stack}-{view}", ready, began)
        address = page.url.rpartition("/")[0]
        for view in ("graph", "tree"):
            began = time.monotonic()
            page.goto(f"{address}/{view}?path={path}")
            shoot(f"{stack}-{view}-resource", ".events", began)
        page.keyboard.press("Escape")
        began = time.monotonic()
        page.get_by_role("button", name="Heal").click()
        shoot(f"{stack}-heal", "dialog .plan", began)


def _follow(page: Page, name: str) -> None:
    page.locator("a", has=page.locator(f"text='{name}'")).or_(page.locator(f"a:text-is('{name}')")).click()


def main() -> None:
    PICTURES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(STOKER_CLOUD="sandbox", STOKER_STATE=str(Path(folder, "state.db")))
        make_stacks(Path(folder))
        command = [*STOKER, "serve", "--json", "--listen", "127.0.0.1:0"]
        endless = [*STOKER, "apply", "running", "-t", f"{folder}/upgrade.yaml", "--parameter", "seconds=-1", "--yes"]
        with (
            subprocess.Popen(endless, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server,
        ):
            try:
                assert server.stdout
                url = json.loads(server.stdout.readline())["url"]
                with sync_playwright() as playwright:
                    browser = launch(playwright)
                    for screen in SCREENS:
                        take(browser, url, screen)
            finally:
                server.terminate()
                running.terminate()


if __name__ == "__main__":
    main()
