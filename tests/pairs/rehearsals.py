"""Rehearses the update of each pair, and then really applies it: python -m tests.pairs.rehearsals [--cloud lab]."""

import logging
import os
import re
import sys
import tempfile
from collections import Counter
from contextlib import closing, contextmanager
from functools import partial
from itertools import count as count_from
from itertools import islice
from pathlib import Path

import click
import openstack

from stoker import InputError, OperationFailed, Source, Stoker
from stoker.cloud import Request
from stoker.cloud.survey import SURVEYED
from stoker.resources.registry import find_type
from stoker.sandbox import DEFAULT_PROJECT, Sandbox
from tests.keystone import Keystone
from tests.pairs import lab
from tests.pairs.cloud import Cloud
from tests.pairs.generator import pair_of
from tests.support import session_of

_LEAST_SHARE = 0.98
_WRITE = re.compile(r'"(POST|PUT|PATCH|DELETE) (?!\S*/auth/tokens)')


class _Cloud(Cloud):
    def __init__(self, opened, name):
        self._name = name
        super().__init__(opened)

    def open_stoker(self, state):
        return Stoker(self._name, state)

    def rehearse(self):
        """The templates of the last plan."""
        return self.stoker.rehearse(self.stack, Source(self._folder / "top.yaml"))


class _Writes(logging.Handler):
    count = 0

    def emit(self, record):
        self.count += bool(_WRITE.search(record.getMessage()))


@contextmanager
def counting_writes():
    log, writes = logging.getLogger("urllib3.connectionpool"), _Writes()
    log.setLevel(logging.DEBUG)
    log.addHandler(writes)
    try:
        yield writes
    finally:
        log.removeHandler(writes)
        log.setLevel(logging.NOTSET)


def can_run(pair):
    kinds = [find_type(it["type"]) for it in pair.definitions()]
    return lab.can_run(pair) and all(it.service in (None, *SURVEYED) and not it.admin for it in kinds)


@contextmanager
def obstacle(seed, cloud, send, project):
    """For a third of the seeds: a stranger's port on the stack's network, or else no room for another port."""
    networks = [it.id for it in cloud.stoker.show(cloud.stack).resources if it.type == "OS::Neutron::Net"]
    if seed % 3:
        yield
    elif networks and seed % 2:
        port = send("POST", "/ports", {"port": {"network_id": networks[-1]}}).body.get("port")
        try:
            yield
        finally:
            if port:
                send("DELETE", f"/ports/{port['id']}")
    else:
        ports = send("GET", f"/quotas/{project}/details").body["quota"]["port"]
        send("PUT", f"/quotas/{project}", {"quota": {"port": ports["used"]}})
        try:
            yield
        finally:
            send("PUT", f"/quotas/{project}", {"quota": {"port": ports["limit"]}})


def verdict(seed, pair, name, send, project):
    """One word, and what there is to say besides."""
    with _Cloud.new(name) as cloud:
        try:
            cloud.stoker.apply(cloud.plan(pair.before))
            with obstacle(seed, cloud, send, project):
                return _compared(cloud, pair.after)
        except (InputError, OperationFailed) as error:
            return "invalid", str(error)
        finally:
            if cloud.stoker.stacks():
                cloud.destroy()


def _compared(cloud, draft):
    plan, failed = cloud.plan(draft), None
    try:
        with counting_writes() as writes:
            rehearsal = cloud.rehearse()
    except InputError as error:
        return "unrehearsed", str(error)
    foretold = sorted({it.path for it in rehearsal.failures}) or None
    try:
        cloud.stoker.apply(plan)
    except InputError:
        failed = foretold if rehearsal.plan.refusals else ["a refusal"]
    except OperationFailed as error:
        failed = sorted({it.path for it in error.failures})
    if writes.count or foretold != failed:
        return "wrong", f"{writes.count} writes; foretold {rehearsal.failures}, and in fact {failed}"
    return ("foretold to fail" if failed else "foretold to complete"), ""


def verdicts(seeds, name, session, project):
    def send(method, path, body=None):
        return session.send(Request("network", method, path, body=body))

    return ((seed, *verdict(seed, pair, name, send, project)) for seed, pair in seeds)


def pairs(first, count):
    return islice(((seed, pair) for seed in count_from(first) if can_run(pair := pair_of(seed)[0])), count)


@contextmanager
def _sandbox_over_http():
    with tempfile.TemporaryDirectory() as folder, closing(Keystone(Sandbox(admin=True), Path(folder))) as keystone:
        os.environ["OS_CLIENT_CONFIG_FILE"] = str(keystone.clouds_yaml)
        yield "member", session_of(openstack.connect("member")), DEFAULT_PROJECT


@contextmanager
def _lab(cloud, number):
    project = lab.Project(cloud, number)
    yield project.name, session_of(project.connection), project.id


@click.command()
@click.option("--first", default=0)
@click.option("--count", default=100)
@click.option("--cloud", help="The lab's name. By default it is a sandbox, which is read as a real cloud is.")
@click.option("--project", default=1, help="A number for each run that is on the lab at the same time.")
def main(first, count, cloud, project):
    tally = Counter()
    with (partial(_lab, cloud, project) if cloud else _sandbox_over_http)() as door:
        for seed, word, detail in verdicts(pairs(first, count), *door):
            tally[word] += 1
            click.echo(f"Seed {seed}: {word} {detail}")
    click.echo(", ".join(f"{number} {word}" for word, number in tally.most_common()))
    sys.exit(tally["wrong"] + tally["unrehearsed"] > (1 - _LEAST_SHARE) * tally.total())


if __name__ == "__main__":
    main()
