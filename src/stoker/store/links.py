"""The table of links: which record has which shared value, and by which terms a copy can be found."""

from collections.abc import Collection, Mapping

from stoker.store.connection import Connection
from stoker.store.vault import Vault

_VALUE = "value:"
_DROP_IF_UNUSED = """
    DELETE FROM shared_values WHERE root = ? AND key = ?
    AND NOT EXISTS (SELECT 1 FROM links WHERE root = ? AND term = ?)
"""


def value_term(key: str) -> str:
    return _VALUE + key


def is_value_term(term: str) -> bool:
    return term.startswith(_VALUE)


def relink(connection: Connection, root: str, terms: Mapping[str, Collection[str]]) -> None:
    """Gives each record, by its key, these terms and no others. A shared value goes with its last link."""
    wanted = {(key, term) for key, its_terms in terms.items() for term in its_terms}
    stored = set()
    if terms and connection.rows("SELECT 1 FROM links WHERE root = ? LIMIT 1", root):
        query = "SELECT key, term FROM links WHERE root = ? AND key IN ({rows})"
        stored = {(key, term) for key, term in connection.rows_for(query, terms, root)}
    connection.run_on("INSERT INTO links (root, key, term) VALUES {rows}", [(root, *it) for it in wanted - stored])
    ended = stored - wanted
    emptied = [(key,) for key in {key for key, _ in ended if not terms[key]}]
    connection.run_on("DELETE FROM links WHERE root = ? AND key IN ({rows})", emptied, root)
    for key, term in ended:
        if terms[key]:
            connection.run("DELETE FROM links WHERE root = ? AND key = ? AND term = ?", root, key, term)
    for term in {term for _, term in ended if is_value_term(term)}:
        connection.run(_DROP_IF_UNUSED, root, term.removeprefix(_VALUE), root, term)


def keep_values(connection: Connection, vault: Vault, root: str, texts: Mapping[str, bytes]) -> None:
    """Stores those that are not stored yet."""
    query = "SELECT key FROM shared_values WHERE root = ? AND key IN ({rows})"
    new = texts.keys() - {key for (key,) in connection.rows_for(query, texts, root)}
    rows = [(root, key, vault.seal(texts[key])) for key in new]
    connection.run_on("INSERT INTO shared_values (root, key, body) VALUES {rows}", rows)
