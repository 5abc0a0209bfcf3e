"""One root's inputs and revisions, and the entries of its operations that have ended."""

import posixpath
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from stoker.model.history import HistoryEntry, Move
from stoker.model.records import Input, Root
from stoker.store.codec import encode, flatten
from stoker.store.damage import Reader, damaged
from stoker.store.links import keep_values, relink, value_term
from stoker.store.shared_values import Splitter
from stoker.store.tables import INPUTS, REVISIONS

_SHARED_FROM = 200
"""A file of this many characters is stored once for all the inputs and revisions that have it."""


class History:
    """Within one transaction."""

    def __init__(self, reader: Reader, root: Root) -> None:
        self._reader = reader
        self._connection = reader.connection
        self._root = root

    # Revisions

    def add_input(self, input_id: str, wanted: Input) -> None:
        """It is a new revision too, unless the root has had the like."""
        root, vault, fields = self._root.id, self._reader.vault, flatten(wanted)
        splitter, key = Splitter(vault, _SHARED_FROM), self._key_of(wanted)
        values = list(map(value_term, splitter.split(fields, INPUTS.shares, in_memory=False)))
        known = self._number(REVISIONS.name, input_id) or self._number(REVISIONS.name, key)
        number, body = known or self.highest() + 1, vault.seal(encode(fields))
        rows = [(INPUTS, input_id), *([] if known else [(REVISIONS, key)])]
        for table, its_key in rows:
            insert = f"INSERT INTO {table.name} (root, key, revision, body) VALUES (?, ?, ?, ?)"
            self._connection.run(insert, root, its_key, number, body)
        keep_values(self._connection, vault, root, splitter.texts)
        relink(self._connection, root, {table.link_key(its_key): values for table, its_key in rows})

    def number_of(self, input_id: str | None) -> int | None:
        """Of an input that is in use. A migration has stored its revisions under the same ids."""
        return (self._number("inputs", input_id) or self._number("revisions", input_id)) if input_id else None

    def number_like(self, wanted: Input) -> int | None:
        return self.number_of(self._reader.vault.name(encode(wanted))) or self._number(
            "revisions", self._key_of(wanted)
        )

    def highest(self) -> int:
        return self._connection.column("SELECT max(revision) FROM revisions WHERE root = ?", self._root.id)[0] or 0

    def revision(self, number: int) -> Input | None:
        query = "SELECT body FROM revisions WHERE root = ? AND revision = ?"
        for body in self._connection.column(query, self._root.id, number):
            if (found := self._reader.read(self._root.id, Input, body)) is None:
                raise damaged(self._root)
            return found
        return None

    def numbers(self) -> dict[int, str]:
        """With each revision's key."""
        rows = self._connection.rows("SELECT revision, key FROM revisions WHERE root = ?", self._root.id)
        return {row[0]: row[1] for row in rows}

    def drop_revisions(self, keys: Collection[str]) -> None:
        statement = "DELETE FROM revisions WHERE root = ? AND key IN ({rows})"
        self._connection.run_on(statement, [(key,) for key in keys], self._root.id)
        relink(self._connection, self._root.id, {REVISIONS.link_key(key): [] for key in keys})

    # Operations

    def add(self, entries: Sequence[HistoryEntry]) -> None:
        numbered = [replace(it, revision=self.number_of(it.input), input=None) for it in entries]
        seal = self._reader.vault.seal
        rows = [
            (self._root.id, it.time, seal(encode(it)), it.revision, self._reached(it), 1 if it.moves else None)
            for it in numbered
        ]
        self._connection.run_on(
            "INSERT INTO operations (root, time, body, revision, reached, moves) VALUES {rows}", rows
        )

    def latest(self, most: int) -> list[HistoryEntry]:
        query = "SELECT body FROM operations WHERE root = ? ORDER BY id DESC LIMIT ?"
        return self._opened(reversed(self._connection.column(query, self._root.id, most)))

    def last_reached(self, number: int) -> int | None:
        """The root's epoch when an operation last applied this revision completely."""
        query = "SELECT max(reached) FROM operations WHERE root = ? AND revision = ?"
        epoch: int | None = self._connection.column(query, self._root.id, number)[0]
        return epoch

    def moves_since(self, number: int) -> list[Move]:
        """Those after the revision was last applied completely, or else first tried. Oldest first."""
        since = """
            SELECT coalesce(max(CASE WHEN reached IS NOT NULL THEN id END), min(id)) FROM operations
            WHERE root = ? AND revision = ?
        """
        query = f"SELECT body FROM operations WHERE root = ? AND moves = 1 AND id > ({since}) ORDER BY id"
        entries = self._opened(self._connection.column(query, self._root.id, self._root.id, number))
        return [move for entry in entries for move in entry.moves]

    def outdated(self, before: float, *, keeps_revisions: bool) -> tuple[list[int], list[str]]:
        """The ids of the operations, and the keys of the revisions, that nothing from this time on has a need for.

        Going back to a revision that stays needs the operation that last applied it, and the moves since.
        """
        query = "SELECT id, time, revision, reached, moves FROM operations WHERE root = ? ORDER BY id"
        rows, keys = self._connection.rows(query, self._root.id), self.numbers()
        in_use = self._connection.column("SELECT revision FROM inputs WHERE root = ?", self._root.id)
        in_effect = [number for _, time, number, reached, _ in rows if reached and time < before][-1:]
        recent = (number for _, time, number, _, _ in rows if time >= before)
        # The highest stays, or its number would be given again.
        staying = keys.keys() if keeps_revisions else keys.keys() & {*in_use, *in_effect, *recent, self.highest()}
        anchors: dict[int, int] = {}
        for row_id, _, number, reached, _ in rows:
            if number in staying and (reached or number not in anchors):
                anchors[number] = row_id
        needed = set(anchors.values())
        first = min(needed, default=None)
        old = [it for it, time, _, _, moves in rows if time < before and not (moves and first and it > first)]
        return [it for it in old if it not in needed], [key for number, key in keys.items() if number not in staying]

    def drop_operations(self, ids: Iterable[int]) -> None:
        self._connection.run_on("DELETE FROM operations WHERE id IN ({rows})", [(it,) for it in ids])

    def _reached(self, entry: HistoryEntry) -> int | None:
        """After going back in part, the rest must still go back to the same time."""
        return None if entry.is_partial and entry.revision and self.last_reached(entry.revision) else entry.reached

    def _opened(self, bodies: Iterable[bytes]) -> list[HistoryEntry]:
        """A damaged entry is passed over, since the stack does not depend on it."""
        return [entry for body in bodies if (entry := self._reader.read(self._root.id, HistoryEntry, body))]

    def _number(self, table: str, key: str) -> int | None:
        query = f"SELECT revision FROM {table} WHERE root = ? AND key = ?"
        return next(iter(self._connection.column(query, self._root.id, key)), None)

    def _key_of(self, wanted: Input) -> str:
        return self._reader.vault.name(revision_text(wanted))


def revision_text(wanted: Input) -> bytes:
    """The same files are the same revision, from whichever checkout they were read."""
    folders = [posixpath.dirname(key) for key in wanted.files if key.startswith("/")]
    top = posixpath.commonpath(folders) if folders else ""
    files = sorted((key.removeprefix(top), text) for key, text in wanted.files.items())
    names = [key.removeprefix(top) for key in (wanted.template, *wanted.environments)]
    return encode([names, files, sorted(wanted.parameters.items())])
