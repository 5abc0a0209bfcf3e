"""Functions that make or take apart strings."""

import hashlib
import json
import re
from urllib.parse import quote, urlencode, urlunsplit

from stoker.model.limits import Limits
from stoker.model.values import Secret, Unknown, Value, is_secret, reveal
from stoker.template.budget import Budget, Overspent, size_of
from stoker.template.expressions import Misuse
from stoker.template.functions.arguments import expect, expect_list, expect_real
from stoker.template.functions.replace import as_text
from stoker.template.partial import conceal_if, follow, marked_like, peel, unknown_from

URL_PARTS = ("scheme", "username", "password", "host", "port", "path", "query", "fragment")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_MEMBER = re.compile(r"\.member\.([0-9]+)\.(.*)")


def list_join(arguments: Value, budget: Budget, *, takes_json: bool = True) -> Value:
    delimiter = expect(arguments[0], str, "the delimiter must be a string")
    items: list[Value] = []
    for group in arguments[1:]:
        if peel(group)[0] or not takes_json:
            members = expect_list(group, "what is joined")
            items += [members] if isinstance(members, Unknown) else members
    for item in items:
        if takes_json:
            expect(item, (str, dict, list, type(None)), "each item must be a string, a map or a list")
        else:
            expect(item, (str, type(None)), "each item must be a string")
    if unknown := unknown_from(kept=items, used=delimiter):
        return unknown
    budget.spend(size=size_of(delimiter) * len(items))
    return marked_like(arguments, delimiter.join(as_text(item, budget) for item in reveal(items)))


def str_split(arguments: Value, budget: Budget) -> Value:
    items = expect_list(arguments, "the argument")
    if isinstance(items, Unknown):
        return unknown_from(used=items)
    if len(items) < 2:
        raise Misuse("it takes a delimiter and a string")
    delimiter = expect(items[0], (str, type(None)), "the delimiter must be a string")
    text = expect(items[1], (str, type(None)), "what is split must be a string")
    if delimiter == "":
        raise Misuse("the delimiter is empty")
    if text is None:
        return None
    if unknown := unknown_from(used=items[:3]):
        return unknown
    pieces = text.split(delimiter, budget.limits.max_expanded_nodes)
    budget.spend(nodes=len(pieces))
    if len(items) == 2:
        return marked_like(items, pieces)
    try:
        return marked_like(items, pieces[int(reveal(items[2]))])
    except (TypeError, ValueError):
        raise Misuse("the index must be an integer") from None
    except IndexError:
        bounds = "" if is_secret(items) else f": it must be between 0 and {len(pieces) - 1}"
        raise Misuse(f"the index is out of range{bounds}") from None


def fn_split(arguments: Value, budget: Budget) -> Value:
    for argument in arguments:
        expect(argument, str, "each argument must be a string")
    return str_split(arguments, budget)


def fn_base64(text: Value, _: Budget) -> Value:
    """Heat passes the text on as it is, since Nova's client encodes user data."""
    expect(text, str, "the argument must be a string")
    return text


def fn_select(arguments: Value, budget: Budget) -> Value:
    if peel(arguments[1])[0] == "":
        return arguments[1]
    index, _ = peel(arguments[0])
    collection, secret = peel(arguments[1])
    if isinstance(collection, str):
        collection = parse_json(collection, budget)
    expect(collection, (dict, list, type(None)), "the collection must be a list or a map")
    if isinstance(collection, dict):
        expect(index, str, "the index of a map must be a string")
    elif isinstance(collection, list) and not isinstance(index, Unknown):
        try:
            index = int(index)
        except (TypeError, ValueError):
            raise Misuse("the index of a list must be an integer") from None
    chosen = follow(collection, [index], missing="", numerals=False)
    return conceal_if(secret or isinstance(arguments[0], Secret), chosen)


class NotJson(Misuse):
    """It says where the text goes wrong without quoting it, since it may be a secret."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the text is not valid JSON: {cause}")
        self.cause = cause


def check_count(text: str, limits: Limits) -> None:
    """Before JSON is parsed, since a value of three bytes can take sixty in memory."""
    if len(text) > limits.max_expanded_nodes:
        # Each string is a node too, so what lies past so many of them need not be stripped.
        structure = _STRING.sub("", text, limits.max_expanded_nodes)
        Budget(limits).spend(nodes=sum(map(structure.count, ",[{")))


def parse_json(text: str, budget: Budget) -> Value:
    try:
        check_count(text, budget.limits)
        value = json.loads(text)
        budget.spend_on(value)
        # Python reads NaN, infinities and lone surrogates, which are not JSON.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise NotJson(f"it goes wrong at its line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise Overspent("max_yaml_depth") from None
    except ValueError:
        raise NotJson("it holds NaN, an infinity, an overlong number or half a surrogate pair") from None
    return value


def fn_member_list_to_map(arguments: Value, _: Budget) -> Value:
    key_name, value_name = (
        expect(name, str, "the key's and the value's name must be strings") for name in arguments[:2]
    )
    entries = expect(arguments[2], list, "the members must be a list")
    if unknown := unknown_from(used=arguments):
        return unknown
    members: dict[str, dict[str, str]] = {}
    for entry in entries:
        name, separator, value = expect(entry, str, "each member must be a string").partition("=")
        if not separator:
            raise Misuse("each member must have the form .member.N.NAME=VALUE")
        if match := _MEMBER.fullmatch(name):
            members.setdefault(match[1].lstrip("0"), {})[match[2]] = value
    whole = [member for member in members.values() if key_name in member and value_name in member]
    return marked_like(arguments, {member[key_name]: member[value_name] for member in whole})


def digest(arguments: Value, _: Budget) -> Value:
    items = expect_list(arguments, "the argument")
    if isinstance(items, Unknown):
        return unknown_from(used=items)
    if len(items) != 2:
        raise Misuse("it takes an algorithm and a string")
    algorithm, text = (expect(item, str, "each argument must be a string") for item in items)
    algorithms = sorted(name for name in hashlib.algorithms_available if not name.startswith("shake"))
    if isinstance(algorithm, str) and algorithm.lower() not in algorithms:
        raise Misuse(f"the algorithm must be one of {', '.join(algorithms)}")
    if unknown := unknown_from(kept=text, used=algorithm):
        return unknown
    expect_real(items)
    try:
        return marked_like(items, hashlib.new(algorithm.lower(), text.encode("latin-1")).hexdigest())
    except UnicodeError:
        raise Misuse("the string must hold only Latin-1 characters") from None


def make_url(arguments: Value, budget: Budget) -> Value:
    parts = expect(reveal(arguments), dict, "the argument must be a map")
    if isinstance(parts, Unknown):
        return unknown_from(used=parts)
    for name, part in parts.items():
        _check_url_part(name, part)
    if unknown := unknown_from(kept=parts):
        return unknown
    username, password = (quote(parts.get(name, ""), safe="") for name in ("username", "password"))
    login = f"{username}:{password}@" if password else username and f"{username}@"
    host = parts.get("host", "")
    host = quote(host[1:-1] if host.startswith("[") and host.endswith("]") else host, safe=":")
    address = (f"[{host}]" if ":" in host else host) + (f":{parts['port']}" if "port" in parts else "")
    path, fragment = quote(parts.get("path", "")), quote(parts.get("fragment", ""))
    query = urlencode(parts.get("query", {})).replace("%2F", "/")
    url = urlunsplit((parts.get("scheme", ""), login + address, path, query, fragment))
    budget.spend(size=len(url))
    return marked_like(arguments, url)


def _check_url_part(name: str, part: Value) -> None:
    if name not in URL_PARTS:
        raise Misuse(f"its keys must be among {', '.join(URL_PARTS)}")
    if name == "query":
        expect(part, dict, "the query must be a map")
    elif name != "port":
        expect(part, str, f"the {name} must be a string")
    elif not isinstance(part, Unknown) and not _is_port(part):
        raise Misuse("the port must be a number from 1 to 65535")
    if name == "scheme" and isinstance(part, str) and ":" in part:
        raise Misuse("the scheme must not contain ':'")


def _is_port(port: Value) -> bool:
    try:
        return 0 < int(port) <= 65535
    except (TypeError, ValueError):
        return False
