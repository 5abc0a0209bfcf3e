"""Runs nova-compute with a fake driver that uploads a server's snapshot. The stock one leaves the image queued."""

import io
import sys

from nova.cmd import compute  # first: it chooses the concurrency backend
from nova.image import glance
from nova.virt import fake

begin_snapshot = fake.FakeDriver.snapshot


def snapshot(self, context, instance, image_id, update_task_state):
    begin_snapshot(self, context, instance, image_id, update_task_state)
    formats = {"disk_format": "raw", "container_format": "bare"}
    glance.API().update(context, image_id, formats, io.BytesIO(bytes(65536)))


if __name__ == "__main__":
    fake.FakeDriver.snapshot = snapshot
    sys.exit(compute.main())
