from tests.conformance.case import Case, named
from tests.conformance.suite import Conformance
from tests.support import port, ref, volume


class TestZun(Conformance):
    cases = [
        Case(
            "OS::Zun::Container",
            {"image": "nginx"},
            {
                "name": named("a"),
                "image_driver": "docker",
                "image_pull_policy": "always",
                "command": "sh -c 'sleep 1000'",
                "workdir": "/srv",
                "environment": {"PORT": 80, "MODE": "quiet"},
                "labels": {"tier": "web"},
                "hostname": "web",
                "cpu": 0.5,
                "memory": 256,
                "restart_policy": "on-failure:3",
                "interactive": True,
                "tty": False,
                "hints": {"label:disk": "ssd"},
                "security_groups": ["default"],
                "mounts": [{"volume_id": ref("data"), "mount_path": "/a"}, {"volume_size": 1, "mount_path": "/b"}],
                "networks": [{"network": "private", "fixed_ip": "10.0.0.77"}],
            },
            update={
                "name": named("b"),
                "cpu": 2,
                "memory": 512,
                "networks": [{"port": ref("port")}, {"network": "heat-net", "fixed_ip": "10.0.5.77"}],
            },
            replace={"image": "httpd"},
            needs={"data": volume(), "port": port()},
            admin=True,
        ),
    ]
