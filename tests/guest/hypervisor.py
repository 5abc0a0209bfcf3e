"""Boots each of a sandbox's servers under QEMU, with the user data that Stoker gave it."""

import json
import subprocess
import threading
from base64 import b64decode
from pathlib import Path

from stoker.sandbox import ADMIN_PROJECT

IMAGE = Path(__file__).parents[2] / "build/guest"
STOKER, SWIFT = "10.0.2.100:8004", "10.0.2.101:80"
"""Where a guest finds them."""

_MAC = "52:54:00:12:34:56"
_NETWORK = {
    "links": [{"id": "eth0", "type": "phy", "ethernet_mac_address": _MAC}],
    "networks": [{"id": "n", "link": "eth0", "type": "ipv4", "ip_address": "10.0.2.15", "netmask": "255.255.255.0"}],
}


class Hypervisor:
    """A guest has no route, and reaches only the loopback ports in `forwards`, by its own address for each."""

    def __init__(self, sandbox, folder, forwards):
        self._sandbox, self._folder, self.forwards = sandbox, folder, forwards
        self._running, self._closing = {}, threading.Event()
        self._thread = threading.Thread(target=self._follow_the_cloud)
        self._thread.start()

    def close(self):
        self._closing.set()
        self._thread.join()
        for server in list(self._running):
            self._power_off(server)

    def consoles(self):
        return "\n".join(it.read_text(errors="replace") for it in self._folder.glob("*/console.log"))

    def _follow_the_cloud(self):
        while not self._closing.wait(0.5):
            active = {it.id for it in self._sandbox.objects("server") if it.status == "ACTIVE"}
            for server in self._running.keys() - active:
                self._power_off(server)
            for server in active - self._running.keys():
                self._running[server] = self._boot(server)

    def _power_off(self, server):
        qemu = self._running.pop(server)
        qemu.kill()
        qemu.wait()

    def _boot(self, server):
        folder = self._folder / server
        self._write_config_drive(server, folder)
        forwards = (f"guestfwd=tcp:{at}-cmd:socat - TCP:127.0.0.1:{port}" for at, port in self.forwards.items())
        options = [
            ("-accel", "tcg"),
            ("-m", "1024"),
            ("-display", "none"),
            ("-serial", "file:console.log"),
            ("-kernel", IMAGE / "vmlinuz"),
            ("-initrd", IMAGE / "initrd.img"),
            ("-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 quiet mitigations=off"),
            ("-drive", f"file={IMAGE / 'root.img'},format=raw,if=virtio,snapshot=on"),
            ("-drive", "file=drive.iso,format=raw,if=virtio,readonly=on"),
            ("-netdev", ",".join(["user,id=n,restrict=on,ipv6=off", *forwards])),
            ("-device", f"virtio-net-pci,netdev=n,mac={_MAC},romfile="),
            ("-device", "virtio-rng-pci"),
        ]
        words = (word for option in options for word in option)
        return subprocess.Popen(["qemu-system-x86_64", "-nodefaults", *words], cwd=folder, stdin=subprocess.DEVNULL)

    def _write_config_drive(self, server, folder):
        reply = self._sandbox.request("compute", "GET", f"/servers/{server}", version="2.3", project=ADMIN_PROJECT)
        (files := folder / "drive/openstack/latest").mkdir(parents=True)
        (files / "user_data").write_bytes(b64decode(reply.body["server"]["OS-EXT-SRV-ATTR:user_data"]))
        (files / "meta_data.json").write_text(json.dumps({"uuid": server, "hostname": "guest"}))
        (files / "network_data.json").write_text(json.dumps(_NETWORK))
        command = ["genisoimage", "-quiet", "-R", "-J", "-V", "config-2", "-o", "drive.iso", "drive"]
        subprocess.run(command, cwd=folder, check=True)
