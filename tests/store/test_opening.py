"""A state that cannot be used is refused with the next step, and is left as it is."""

import subprocess
import sys

import pytest

from stoker import InputError, Stoker, StokerError
from tests.store.kit import contents, postgresql_only, sql, sqlite_only
from tests.support import Stack, dummy, hot, port


@pytest.fixture
def apply(sandbox, state, tmp_path):
    """As a command of its own."""

    def run(value):
        with Stoker(sandbox, state) as stoker:
            stack = Stack(stoker, tmp_path)
            stack.name = "web"
            return stack.apply(hot({"x": dummy(value=value)})).verb

    return run


def test_without_its_key_a_state_is_refused_and_no_key_is_made(apply, state, key):
    apply("one")
    right, before = key.read_bytes(), contents(state)
    flaws = {b"00" * 32: "does not open", b"": "is damaged", right[:32]: "is damaged", b"\xff" * 64: "is damaged"}

    for text, message in flaws.items():
        key.write_bytes(text)
        with pytest.raises(StokerError, match=message):
            apply("two")
        assert key.read_bytes() == text
    key.unlink()
    with pytest.raises(StokerError, match=r"is missing.*STOKER_KEY_FILE"):
        apply("two")

    assert not key.exists()
    assert contents(state) == before
    key.write_bytes(right)
    assert apply("two") == "UPDATE"


def test_a_new_state_takes_a_key_that_is_there_but_not_a_short_one(apply, key):
    key.write_text("ab" * 16)
    with pytest.raises(StokerError, match="64 hexadecimal digits"):
        apply("one")

    key.write_text("ab" * 32)
    assert (apply("one"), key.read_text()) == ("CREATE", "ab" * 32)


def test_a_key_that_cannot_be_made_makes_no_state(apply, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_KEY_FILE", str(tmp_path / "unmounted" / "key"))
    with pytest.raises(StokerError, match="cannot make the key"):
        apply("one")

    monkeypatch.setenv("STOKER_KEY_FILE", str(tmp_path / "key"))
    assert apply("one") == "CREATE"


def test_a_state_from_a_newer_stoker_is_refused_untouched(apply, state):
    apply("one")
    sql(state, "UPDATE about SET format = format + 1")
    before = contents(state)

    with pytest.raises(StokerError, match=r"newer Stoker.*Upgrade"):
        apply("two")

    assert contents(state) == before


@pytest.mark.parametrize("table", ["notes", "about"])
def test_another_program_s_database_is_refused_untouched(apply, state, key, table):
    sql(state, f"CREATE TABLE {table} (line TEXT)")
    before = contents(state)

    with pytest.raises(StokerError, match="is not a Stoker state"):
        apply("one")

    assert contents(state) == before
    assert not key.exists()


def test_a_damaged_record_asks_for_a_backup(apply, state):
    apply("one")
    sql(state, "UPDATE copies SET body = substr(body, 2)")

    with pytest.raises(StokerError, match=r"is damaged.*backup"):
        apply("two")


@sqlite_only
def test_a_file_that_is_cut_short_asks_for_a_backup(apply, state):
    apply("one")
    state.write_bytes(half := state.read_bytes()[:40_000])

    with pytest.raises(StokerError, match="Restore it from a backup"):
        apply("two")

    assert contents(state) == half


@postgresql_only
def test_a_url_s_key_is_in_the_user_s_data_folder_and_another_machine_is_told_to_copy_it(apply, monkeypatch, tmp_path):
    monkeypatch.delenv("STOKER_KEY_FILE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "here"))
    assert [apply("one"), apply("two")] == ["CREATE", "UPDATE"]

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "there"))
    with pytest.raises(StokerError, match=r"there/stoker/postgresql.key is missing.*Copy it"):
        apply("three")

    (tmp_path / "there/stoker/postgresql.key").write_bytes((tmp_path / "here/stoker/postgresql.key").read_bytes())
    assert apply("three") == "UPDATE"


@postgresql_only
def test_a_url_has_no_folder_so_the_sandbox_s_file_must_be_named(state, monkeypatch, tmp_path):
    monkeypatch.delenv("STOKER_SANDBOX")

    with Stoker("sandbox", state) as stoker, pytest.raises(InputError, match="must be named") as refused:
        Stack(stoker, tmp_path).apply(hot({"nic": port()}))

    assert "STOKER_SANDBOX" in refused.value.problems[0].hint


@postgresql_only
def test_no_error_shows_a_password(state, postgres):
    place = f"127.0.0.1:{postgres.port}"
    logins = ["nobody:hunter2", "stoker:hunter2", "stoker:a@hunter2", "stoker:hunter2/a", "stoker:hunter2%zz"]
    urls = [f"postgres://{login}@{place}/none" for login in logins]

    for url in (*urls, f"postgresql://{place}/none?password=hunter2", f"postgresql:/stoker:hunter2@{place}/none"):
        with Stoker(state=url) as stoker, pytest.raises(StokerError) as refused:
            stoker.stacks()
        assert "hunter2" not in f"{refused.value} {refused.value.__cause__} {refused.value.__context__}"


@postgresql_only
def test_the_command_that_resumes_shows_no_password(state, tmp_path):
    template = Stack(None, tmp_path).source(hot({"x": dummy(fail=True)})).template
    aim = ["--cloud", "sandbox", "--state", state.replace("@", ":hunter2@")]
    command = [sys.executable, "-m", "stoker", "apply", "web", "-t", template, "--yes", "--json", *aim]

    done = subprocess.run(command, capture_output=True, text=True)

    assert state.replace("@", ":***@") in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


@sqlite_only
def test_a_current_sqlite_state_does_not_import_psycopg(apply, state):
    apply("one")
    program = (
        "import sys, stoker\nprint(len(stoker.Stoker(state=sys.argv[1]).stacks()), {'psycopg'} & sys.modules.keys())"
    )

    assert subprocess.check_output([sys.executable, "-c", program, state], text=True) == "1 set()\n"
