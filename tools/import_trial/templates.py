"""The stacks of the trial."""

import json
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

Template = dict[str, Any]

PASSWORD = "s3cret of the trial"
_HIDDEN = {"password": {"type": "string", "hidden": True}}


def _hot(parameters: Template | None = None, outputs: Template | None = None, **resources: Template) -> Template:
    shown = {name: {"value": value} for name, value in (outputs or {}).items()}
    sections = {"parameters": parameters or {}, "resources": resources, "outputs": shown}
    return {"heat_template_version": "2021-04-16", **sections}


def _resource(kind: str, **properties: Any) -> Template:
    return {"type": f"OS::{kind}", "properties": properties}


def _ref(name: str) -> Template:
    return {"get_resource": name}


def _public_key() -> str:
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def _port(**properties: Any) -> Template:
    return _resource("Neutron::Port", **{"network": "private", **properties})


def base() -> Template:
    """Every project's network has the same name, as does one of the lab's own."""
    subnet = _resource("Neutron::Subnet", network=_ref("net"), cidr="10.8.0.0/24")
    return _hot(net=_resource("Neutron::Net", name="private"), subnet=subnet)


def cheap() -> Template:
    return _hot(outputs={"word": {"get_attr": ["word", "value"]}}, word=_resource("Heat::RandomString"))


def stacks(image: str, flavor: str) -> dict[str, Template]:
    """By name: the arguments of each create. With `base`, they are ten."""
    script = {"str_replace": {"template": "login PW\n", "params": {"PW": {"get_param": "password"}}}}
    web = _hot(
        _HIDDEN,
        key=_resource("Nova::KeyPair", name="login", public_key=_public_key()),
        nic=_port(security_groups=["default"]),
        host=_resource(
            "Nova::Server",
            image=image,
            flavor=flavor,
            key_name=_ref("key"),
            networks=[{"port": _ref("nic")}],
            user_data=script,
            user_data_format="RAW",
        ),
    )
    scaling = _hot(
        outputs={"webhook": {"get_attr": ["up", "alarm_url"]}},
        group=_resource("Heat::AutoScalingGroup", min_size=1, max_size=3, resource=_port()),
        up=_resource(
            "Heat::ScalingPolicy",
            auto_scaling_group_id=_ref("group"),
            adjustment_type="change_in_capacity",
            scaling_adjustment=1,
        ),
    )
    unit = _hot(_HIDDEN, config=_resource("Heat::SoftwareConfig", config=script))
    member = {"type": "unit.yaml", "properties": {"password": {"get_param": "password"}}}
    nested = _hot(_HIDDEN, units=_resource("Heat::ResourceGroup", count=2, resource_def=member))
    failed = _hot(
        good=_port(),
        bad={**_port(fixed_ips=[{"ip_address": "192.0.2.1"}]), "depends_on": "good"},
        later=_port(name=_ref("bad")),
    )
    secret = {"parameters": {"password": PASSWORD}}
    return {
        "web": {"template": web, **secret},
        "scaling": {"template": scaling},
        "nested": {"template": nested, "files": {"unit.yaml": json.dumps(unit)}, **secret},
        "failed": {"template": failed},
        "lost": {"template": _hot(kept=_port(), gone=_port())},
        "disk": {"template": _hot(disk=_resource("Cinder::Volume", size=1))},
        "rules": {"template": _hot(rules=_resource("Neutron::SecurityGroup", rules=[{"protocol": "icmp"}]))},
        "keys": {"template": _hot(key=_resource("Nova::KeyPair", name="spare", public_key=_public_key()))},
        "word": {"template": cheap()},
    }


ALREADY_WRONG = {"failed": {"bad": "create", "later": "create"}, "lost": {"gone": "create"}}
