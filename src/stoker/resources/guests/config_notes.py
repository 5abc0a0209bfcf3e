"""What a plan needs to know of a deployment's config: its inputs, outputs and actions.

`settle` adds these to the deployment's properties, because `same` and `rule` can read nothing else.
"""

from collections.abc import Mapping

from stoker.model.values import Unknown, Value, identical, is_known
from stoker.resources.base import Peers, Properties, StepFailed
from stoker.resources.heat.config import COMPONENT, Config
from stoker.resources.registry import find_type

_INPUTS, _OUTPUTS, _ACTIONS = "(inputs)", "(outputs)", "(actions)"
_UNKNOWN = Unknown("")


def require_agent(server: Value, peers: Peers) -> None:
    if server == "":
        raise StepFailed("its property 'server' is empty")
    peer = None if _is_attribute(server) else peers(server)
    form = peer[1].get("user_data_format") if peer else None
    if isinstance(form, str) and form != "SOFTWARE_CONFIG":
        raise StepFailed(f"its server's user_data_format must be SOFTWARE_CONFIG, not {form}, to take a deployment")


def config_of(wanted: Properties, peers: Peers) -> Properties | None:
    """The config's properties, or None while they are unknown. A deployment may have no config."""
    if not (config_id := wanted.get("config")):
        return {}
    peer = peers(config_id)
    is_other = _is_attribute(config_id) or (peer and not isinstance(find_type(peer[0]), Config))
    config = None if is_other else peers.config(config_id)
    if isinstance(config_id, Unknown):
        return config or None
    if config is None:
        raise StepFailed(f"no software config has the id '{config_id}'")
    return config


def notes_on(config: Properties | None) -> Properties:
    if config is None:
        return dict.fromkeys((_INPUTS, _OUTPUTS, _ACTIONS), _UNKNOWN)
    return {
        _INPUTS: _by_name(config.get("inputs", []), "default", "replace_on_change"),
        _OUTPUTS: _by_name(config.get("outputs", [])),
        _ACTIONS: _component_actions(config),
    }


def may_output(properties: Properties, name: str) -> bool:
    declared = properties.get(_OUTPUTS, _UNKNOWN)
    return isinstance(declared, Unknown) or name in declared


def may_run(properties: Properties, action: str) -> bool:
    actions = properties["actions"] if properties.get(_ACTIONS) is None else properties[_ACTIONS]
    return not is_known(actions) or action in actions


def waits(properties: Properties, action: str) -> bool:
    return properties["signal_transport"] != "NO_SIGNAL" and may_run(properties, action)


def replacing(new: Properties, old: Properties) -> set[str]:
    """The properties that change an input which is flagged `replace_on_change`, or may."""
    declared, given = new.get(_INPUTS, _UNKNOWN), new.get("input_values", {})
    if isinstance(declared, Unknown):
        return {"config", "input_values"}
    flagged = [name for name, entry in declared.items() if entry["replace_on_change"]]
    if isinstance(given, Unknown):
        return {"input_values"} if flagged else set()
    now, before, was_given = _values(new), _values(old), old.get("input_values", {})
    changed = (name for name in flagged if name in before and not identical(now[name], before[name]))
    return {"config" if name not in given and name not in was_given else "input_values" for name in changed}


def _values(properties: Properties) -> Mapping[str, Value]:
    defaults = {name: entry["default"] for name, entry in properties[_INPUTS].items()}
    return {**defaults, **properties.get("input_values", {})}


def _by_name(entries: Value, *keys: str) -> Value:
    if isinstance(entries, Unknown) or any(isinstance(it, Unknown) or not is_known(it["name"]) for it in entries):
        return _UNKNOWN
    return {entry["name"]: {key: entry.get(key) for key in keys} for entry in entries}


def _component_actions(config: Properties) -> Value:
    """The actions that a component has parts for. None if the config is not a component."""
    if "configs" not in config and config.get("group") != COMPONENT:
        return None
    body = config if "configs" in config else config.get("config")
    try:
        return [action for entry in body["configs"] for action in entry["actions"]]  # type: ignore[index]
    except (KeyError, TypeError):
        if not is_known(body):
            return _UNKNOWN
        raise StepFailed(f"a config of the group '{COMPONENT}' must have configs, each with its actions") from None


def _is_attribute(value: Value) -> bool:
    """Whether this is an unknown from `get_attr`. Its value will then not be the id of the resource it comes from."""
    return isinstance(value, Unknown) and bool(value.attribute)
