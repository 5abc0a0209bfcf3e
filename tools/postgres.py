"""A throw-away PostgreSQL on loopback, for tests and trials.

    python tools/postgres.py start|stop|restart|kill FOLDER

`start` makes the folder if need be, and prints the URL of a fresh database. `kill` is a crash.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

# PostgreSQL refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


def programs() -> Path | None:
    """The folder of `initdb` and `pg_ctl`, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def pgbouncer_program() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Postgres:
    def __init__(self, folder: Path, *, fsync: bool = True) -> None:
        """Without `fsync` it is quicker, and still outlasts every crash but the machine's."""
        self._fsync = fsync
        self._folder = folder.resolve()

    @property
    def port(self) -> int:
        return int((self._folder / "port").read_text())

    def url(self, database: str) -> str:
        return f"postgresql://stoker@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Returns its URL."""
        name = f"stoker_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        """Returns when it answers. It keeps its port from one start to the next."""
        if not (self._folder / "port").exists():
            self._make()
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--log", "log", "--options", options)

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--mode", "fast")

    def kill(self) -> None:
        """Every process quits at once, with no checkpoint."""
        self._run("pg_ctl", "stop", "--mode", "immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    def _make(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if _USER:
            shutil.chown(self._folder, _USER)
        self._run("initdb", "--username", "stoker", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
        (self._folder / "port").write_text(str(_free_port()))

    def _run(self, program: str, *arguments: str) -> None:
        if (folder := programs()) is None:
            raise RuntimeError("PostgreSQL is not installed. On Debian, install the package postgresql.")
        command = [str(folder / program), *arguments, "--pgdata", "data"]
        done = subprocess.run(command, cwd=self._folder, user=_USER, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed in {self._folder}: {done.stderr}")


@contextmanager
def temporary(*, fsync: bool = True) -> Iterator[Postgres]:
    """One that is running, and leaves nothing."""
    with tempfile.TemporaryDirectory(prefix="stoker-postgres-") as folder:
        server = Postgres(Path(folder), fsync=fsync)
        server.start()
        try:
            yield server
        finally:
            if Path(folder, "data/postmaster.pid").exists():
                server.kill()


@contextmanager
def pgbouncer(server: Postgres, **settings: object) -> Iterator[int]:
    """A PgBouncer in front of all the server's databases. Yields its port."""
    port = _free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    lines = ["[databases]", f"* = host=127.0.0.1 port={server.port} user=stoker", "[pgbouncer]"]
    with tempfile.NamedTemporaryFile("w", prefix="stoker-pgbouncer-") as file:
        print(*lines, *(f"{name} = {value}" for name, value in settings.items()), sep="\n", file=file, flush=True)
        Path(file.name).chmod(0o644)
        with subprocess.Popen([pgbouncer_program(), "--quiet", file.name], user=_USER) as process:
            try:
                while not _is_listening(port):
                    if process.poll() is not None:
                        raise RuntimeError(f"PgBouncer exited with status {process.returncode}")
                    time.sleep(0.05)
                yield port
            finally:
                process.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["start" | "stop" | "restart" | "kill" as action, folder]:
            getattr(server := Postgres(Path(folder)), action)()
            if action == "start":
                print(server.new_database())
        case _:
            sys.exit(__doc__)
