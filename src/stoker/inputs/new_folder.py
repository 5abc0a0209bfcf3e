"""Writes files into a folder that is new or empty, so that nothing of the user's is overwritten."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from stoker.model.errors import InputError, Location, Problem


def check_new(folder: Path) -> None:
    with _reporting(folder):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(Problem("this folder is not empty", Location(str(folder)), "Name a new or an empty one."))


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    check_new(folder)
    if strays := [it for it in files if not (folder / it).resolve().is_relative_to(folder.resolve())]:
        raise InputError(Problem(f"the file '{strays[0]}' would lie outside the folder", Location(str(folder))))
    with _reporting(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file, content in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())


@contextmanager
def _reporting(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        message = f"cannot write to this folder: {getattr(error, 'strerror', error)}"
        raise InputError(Problem(message, Location(str(folder)), "Name a folder that can be written to.")) from None
