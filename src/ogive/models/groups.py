"""One fit for each group of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ogive.models.call import Call


def by_group(call: Call, data: Any, by: str | Sequence[str]) -> Any:
    """Run a call on each group of rows."""
    raise NotImplementedError
