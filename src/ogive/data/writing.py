"""Writing files so that a failure or an interruption leaves the old content as it was."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ogive.errors import OgiveError

type Target = str | os.PathLike[str]


def check_target(path: Target, inputs: Iterable[Target | int] = ()) -> Path:
    """The file that writing to `path` would replace. Refuses if that is one of the `inputs`.

    An input is a path or a file descriptor.
    """
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise OgiveError(f"{path!r:.60} is not a path. Give the name of a file to write.")
    name = os.path.expanduser(path)
    if is_device(name):
        return Path(name)
    target = Path(os.path.realpath(name))  # a link stays a link
    if os.path.isdir(target) or name.endswith(os.sep):
        raise OgiveError(f"'{path}' is a folder. Give the name of a file in it.")
    if not os.path.isdir(target.parent):
        raise OgiveError(f"The folder of '{path}' does not exist. Create it, or choose another.")
    if any(_is_same_file(target, source) for source in inputs):
        raise OgiveError(f"'{path}' is an input, and writing would destroy it. Give another name.")
    if not all(os.access(it, os.W_OK) for it in (target.parent, target) if os.path.exists(it)):
        raise OgiveError(f"'{path}' or its folder is read-only. Choose another place.")
    return target


def is_device(path: Target) -> bool:
    """Whether a path is a pipe, a terminal or the like, which cannot be replaced or read twice."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _is_same_file(one: Target, other: Target | int) -> bool:
    try:
        return os.path.samestat(os.stat(one), os.stat(other))
    except OSError:
        return False


@contextmanager
def atomic(path: Target, inputs: Iterable[Target | int] = ()) -> Iterator[IO[bytes]]:
    """A binary stream whose content replaces `path` only once all of it has been written."""
    target = check_target(path, inputs)
    try:
        with target.open("wb") if is_device(target) else _replacing(target) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OgiveError(
            f"'{path}' cannot be written: {error.strerror or error}. Choose another place."
        ) from error


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    draft = target.with_name(f".ogive-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Target, text: str, inputs: Iterable[Target | int] = ()) -> None:
    """Replace `path` with UTF-8 text."""
    with atomic(path, inputs) as stream:
        stream.write(text.encode(errors="backslashreplace"))
