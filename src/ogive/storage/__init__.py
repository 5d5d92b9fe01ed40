"""Saved models: versioned JSON that is checked as it is loaded, and that never runs code."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from ogive import __version__
from ogive.data.threads import capped
from ogive.data.writing import Target, write_text
from ogive.errors import OgiveError
from ogive.storage.decoding import Decoder, MissingFunctions, numbered
from ogive.storage.encoding import Encoder

__all__ = ["load", "save"]

NAME = "ogive-model"
VERSION = 1
_MODEL, _END = ', "model": ', "}\n"
# For each older version, by tag: what changes a record, in place, into that of the next version.
MIGRATIONS: dict[int, dict[str, Callable[[dict[str, Any]], None]]] = {}


def save(fit: Any, path: Target) -> None:
    """Write a fit to a JSON file, without its training rows unless it needs them to predict."""
    encoder = Encoder()
    model = _as_text(capped(encoder.encode, fit))
    head = {"format": NAME, "version": VERSION, "written_by": __version__}
    start = json.dumps(head | {"sha256": _digest(model.encode())}).removesuffix("}")
    write_text(path, f"{start}{_MODEL}{model}{_END}", encoder.inputs)


def load(path: Target, *, env: Mapping[str, Any] | None = None) -> Any:
    """A fit that `save` wrote. `env` supplies again any functions that its formula was given.

    >>> import tempfile, ogive as og
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     og.lm("child ~ parent", og.datasets.load("galton")).save(f"{folder}/model.json")
    ...     og.load(f"{folder}/model.json").predict({"parent": [72]}).round(2)
    array([70.47])
    """
    if not isinstance(env, Mapping | None):
        raise OgiveError("env= must be a dict, such as {'name': function}.")
    document, content = _read(path)
    try:
        model, digest = document["model"], document["sha256"]
        # Unless the file has been reformatted, its own bytes are those that the checksum is of.
        as_written = content.partition(_MODEL.encode())[2].removesuffix(_END.encode())
        if digest != _digest(as_written) and digest != checksum(model):
            raise ValueError("its content has been changed, and does not match its checksum")
        _migrate(model, document["version"])
        fit = Decoder(model, env or {}).decode(model)
        if not hasattr(fit, "predict"):
            raise ValueError("it holds no fit")
        return fit
    except MissingFunctions:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise _damaged(path, cause) from error
    except RecursionError:
        raise _damaged(path, "it is nested too deeply") from None


def _migrate(model: Any, written_in: int) -> None:
    for version in range(written_in, VERSION):
        for node in numbered(model):
            if change := MIGRATIONS[version].get(node["$"]):
                change(node)


def checksum(model: Any) -> str:
    """Of the content alone, so that indenting a file or changing its line ends does no harm."""
    return _digest(_as_text(model).encode())


def _as_text(model: Any) -> str:
    return json.dumps(model, sort_keys=True, allow_nan=False, check_circular=False)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read(path: Target) -> tuple[dict[str, Any], bytes]:
    """A file in a format that we know, parsed and as it is."""
    if not isinstance(path, str | os.PathLike):
        raise OgiveError(f"{path!r:.60} is not a path. Give the name of a saved model.")
    try:
        with open(os.path.expanduser(path), "rb", buffering=0) as stream:
            content = stream.read(256)
            if b"{" in content:  # a data file given by mistake may be huge
                content += stream.read()
        document = json.loads(content)
    except OSError as error:
        raise OgiveError(f"'{path}' cannot be read: {error.strerror}. Check the path.") from None
    except ValueError, RecursionError:
        if NAME.encode() in content[:256]:
            raise _damaged(path, "it is cut short or is no longer JSON") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != NAME:
        raise OgiveError(f"'{path}' is not a saved model. Give a file that save() or --save wrote.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(path, "it has no valid version")
    if version > VERSION:
        raise OgiveError(
            f"'{path}' was saved by a newer Ogive, in format version {version}, and this one reads "
            f"up to version {VERSION}. Upgrade with: pip install --upgrade ogive"
        )
    return document, content


def _damaged(path: Target, cause: str) -> OgiveError:
    return OgiveError(
        f"The model in '{path}' is damaged: {cause.rstrip('.'):.300}. "
        "Restore the file from a copy, or fit and save the model again."
    )
