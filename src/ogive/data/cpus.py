"""How many threads Ogive may use."""

import math
import os
import sys
from functools import cache
from numbers import Integral
from pathlib import Path

from ogive.errors import OgiveError

_cap: int | None = None


def set_threads(count: int | None) -> None:
    """Cap the threads that Ogive uses; None restores the default.

    The default is the environment variable `OGIVE_THREADS` or, without it, the number of CPUs
    that this process may use, given its affinity and any container's quota. The cap holds for
    BLAS too while Ogive is at work.

    >>> import ogive as og
    >>> og.set_threads(1)
    >>> og.get_threads()
    1
    >>> og.set_threads(None)
    """
    global _cap
    if count is not None and (not isinstance(count, Integral) or count < 1):
        raise OgiveError(f"The thread count {count!r} must be a whole number from 1, or None.")
    _cap = None if count is None else int(count)


def get_threads() -> int:
    """The number of threads that Ogive may use.

    >>> import ogive as og
    >>> og.get_threads() >= 1
    True
    """
    if _cap is not None:
        return _cap
    setting = os.environ.get("OGIVE_THREADS", "").strip()
    if not setting:
        return min(visible_cpus(), cpu_quota() or sys.maxsize)
    if not setting.isdecimal() or int(setting) < 1:
        raise OgiveError(f"OGIVE_THREADS is '{setting}'. Set it to a whole number from 1.")
    return int(setting)


def is_limited() -> bool:
    """Whether the caller or a container has set a limit, which BLAS would not know of."""
    return _cap is not None or bool(cpu_quota()) or "OGIVE_THREADS" in os.environ


def visible_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """How many CPUs' worth of time Linux's control groups allow, as in a container."""
    quotas, mount = [], root / "sys/fs/cgroup"
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # A container sees its own group at the top, whatever the path says.
        for level in (Path(group), *Path(group).parents):
            folder = mount / controllers / str(level).lstrip("/")
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = " ".join(_text(folder / name) for name in files).split()
            if len(numbers) == 2 and numbers[0].isdecimal():
                quotas.append(math.ceil(int(numbers[0]) / int(numbers[1])))
    return min(quotas, default=None)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
