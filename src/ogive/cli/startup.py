"""Imports are most of the time that a small job takes, so they are made as cheap as they can be."""

import gc
import signal
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import ogive as og

# SciPy's `from numpy import *` would load these tools for developers, which nothing here uses.
_UNUSED = ("f2py", "testing")


def load(*names: str) -> None:
    """Set up the process, and import the reader and these public names.

    Modules leave no garbage, so the collector need not go through them, now or at exit.
    """
    if "numpy" in sys.modules:  # in another program's process, which is not ours to tune
        return
    # Ending through an exception removes the drafts of files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    gc.disable()
    import numpy

    for name in _UNUSED:
        if (spec := find_spec(f"numpy.{name}")) and spec.loader and spec.name not in sys.modules:
            spec.loader = LazyLoader(spec.loader)
            vars(numpy)[name] = sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
    for name in ("scan", *names):
        getattr(og, name)
    gc.freeze()
    gc.enable()
