"""From what a caller names to local files, their formats and their bytes."""

import glob
import io
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from ogive.data.writing import is_device
from ogive.errors import OgiveError, did_you_mean

type Location = str | os.PathLike[str] | IO[bytes] | IO[str]

_COMPRESSIONS = {  # by the module that unpacks them
    "isal.igzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "lzma": rb"\xfd7zXZ",
    "compression.zstd": rb"\x28\xb5\x2f\xfd",
}
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\x00",
    "arrow stream": rb"\xff\xff\xff\xff",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "spss": rb"\$FL[23]",
    "rds": rb"X\n\x00\x00",
    "json lines": rb'(\xef\xbb\xbf)?\s*\{\s*"',
    "json": rb"(\xef\xbb\xbf)?\s*\[\s*\{",
}
_BY_SUFFIX = {".dta": "stata", ".parquet": "parquet", ".xlsx": "excel"}
_BY_SUFFIX |= {".json": "json", ".jsonl": "json lines"}
_MOST_HELD_BYTES = 2**25
_COMPRESSION_RATIO = 8  # a generous guess
_IN_FOLDERS = {".parquet", ".pq", ".csv", ".tsv", ".arrow", ".feather", ".jsonl", ".ndjson"}


@dataclass(frozen=True)
class File:
    """A file on disk or, if it can be read only once, its content."""

    name: str
    content: Path | bytes = field(repr=False)
    partition: dict[str, str | None] = field(default_factory=dict)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed. Whatever goes wrong in reading them becomes an OgiveError."""
        with self.explained(), self._raw() as raw:
            yield import_module(self.compression).open(raw) if self.compression else raw

    def _raw(self) -> IO[bytes]:
        source = self.content
        return io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Name this file in the errors of libraries, which have no common base class."""
        try:
            yield
        except OgiveError, MemoryError, Warning:
            raise
        except UnicodeError as error:
            raise OgiveError(
                f"'{self.name}' is not {getattr(error, 'encoding', 'such')} text throughout. Save "
                "it as UTF-8, or name its encoding, as in encoding='cp1252'."
            ) from None
        except (Exception, pl.exceptions.PanicException) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise OgiveError(
                f"'{self.name}' cannot be read: {cause.rstrip('.')}. "
                "Check that it is a complete table and that you may read it."
            ) from error

    @cached_property
    def compression(self) -> str | None:
        with self.explained(), self._raw() as raw:
            return _matching(_COMPRESSIONS, raw)

    @cached_property
    def format(self) -> str:
        """By the first bytes or else the name; "text" if neither tells."""
        suffix = os.path.splitext(self.name)[1].lower() if self.size else ""
        with self.open() as stream:
            return _matching(_SIGNATURES, stream) or _BY_SUFFIX.get(suffix, "text")

    @cached_property
    def size(self) -> int:
        """About how many bytes `open` gives."""
        stored = self.content
        size = len(stored) if isinstance(stored, bytes) else os.path.getsize(stored)
        return size * _COMPRESSION_RATIO if self.compression else size


def _matching(patterns: dict[str, bytes], stream: IO[bytes]) -> str | None:
    start = stream.read(64)
    return next((name for name, pattern in patterns.items() if re.match(pattern, start)), None)


class Listed(NamedTuple):
    """The files that a caller has named, and the state in which they were found."""

    files: list[File]
    pattern: str | None = None  # the folder or glob, whatever the working folder later is
    stamps: Mapping[Path, tuple[int, ...]] = {}

    def check_unchanged(self) -> None:
        """Refuse to go on if a file has been changed, replaced, removed or added."""
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise changed(f"'{path}' has")
        if self.pattern and len(matches(self.pattern)) != len(self.files):
            raise changed(f"The files in '{self.pattern}' have")


def changed(subject: str) -> OgiveError:
    """The error for an input that no longer holds the rows that it did."""
    return OgiveError(f"{subject} changed since the first reading. Read or fit the data again.")


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino


def find_files(where: Location) -> Listed:
    """The files that a path, folder, glob, open file or "-" stands for."""
    if isinstance(where, str) and where == "-":
        return Listed([_drained("standard input", getattr(sys.stdin, "buffer", sys.stdin))])
    if hasattr(where, "read"):
        return Listed([_drained(str(getattr(where, "name", "the open file")), where)])
    if not isinstance(where, str | os.PathLike) or not os.fspath(where):
        raise OgiveError(f"{where!r:.60} is not a path. Give a file, a folder or a glob.")
    name = os.path.expanduser(where)
    if is_device(name):
        with File(name, b"").explained(), open(name, "rb") as pipe:
            return Listed([_drained(name, pipe)])
    if os.path.isfile(name):
        path = Path(name).absolute()
        return Listed([File(name, path)], None, {path: _stamp(path)})
    if not (paths := matches(name)):
        raise _not_found(name)
    files = [File(str(path), path.absolute(), _partition(path, name)) for path in paths]
    return Listed(files, os.path.abspath(name), {it.absolute(): _stamp(it) for it in paths})


def as_bytes(piece: str | bytes) -> bytes:
    """What a text or a binary stream has given."""
    return piece.encode() if isinstance(piece, str) else piece


def _drained(name: str, stream: Any) -> File:
    """What can be read only once, kept in memory or, if it is long, in a temporary file."""

    def take() -> bytes:
        return as_bytes(stream.read(_MOST_HELD_BYTES))

    with File(name, b"").explained():
        start = take()
        if not (more := take()):
            return File(name, start)
        handle, path = tempfile.mkstemp(prefix="ogive-")
        file = File(name, Path(path))
        weakref.finalize(file, Path(path).unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            copy.writelines(chain((start, more), iter(take, b"")))
        return file


def matches(name: str) -> list[Path]:
    """The data files in a folder, or those that a glob matches, with part-2 before part-10."""
    if os.path.isdir(name):
        found = [
            path
            for path in Path(name).rglob("*")
            if _IN_FOLDERS.intersection(map(str.lower, path.suffixes[-2:]))
            and not any(map(_is_hidden, path.relative_to(name).parts))
        ]
    else:
        found = [Path(path) for path in glob.glob(name, recursive=True)]
        found = [path for path in found if not path.name.startswith("_")]
    return sorted(filter(Path.is_file, found), key=_natural_order)


def _is_hidden(part: str) -> bool:
    return part.startswith((".", "_")) and "=" not in part


def _natural_order(path: Path) -> tuple[list[str | int], Path]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], path


def _partition(path: Path, named: str) -> dict[str, str | None]:
    """The columns that Hive-style folders such as year=2020 stand for, below the part named."""
    pairs = (part.partition("=") for part in path.parent.parts if part not in Path(named).parts)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if equals
    }


def _not_found(name: str) -> OgiveError:
    if re.match(r"\w{2,}://", name):
        return OgiveError(f"'{name}' is a URL, and only local files are read. Download it first.")
    if os.path.isdir(name):
        return OgiveError(f"The folder '{name}' has no Parquet, CSV, Arrow or JSON Lines files.")
    folder = os.path.dirname(name)
    nearby = glob.glob(os.path.join(glob.escape(folder), "*"))[:5000]
    hint = did_you_mean(os.path.basename(name), map(os.path.basename, nearby))
    hint = hint if hint.startswith("Did") else "Check the path and the working folder."
    return OgiveError(f"There is no file '{name:.300}'. {hint}")
