"""A script that runs harrier.worker from the package beside it, whatever else is called harrier.

Its arguments, if any, replace sys.path. Otherwise the working folder is searched, but last, so that it hides nothing.
"""

import os
import sys


def _boot() -> None:
    package = os.path.dirname(os.path.realpath(__file__))
    own = [entry for entry in sys.path if entry != package]  # Python puts a script's folder first
    sys.path[:] = own
    import importlib.util
    import runpy

    sys.path[:] = sys.argv[1:] or [*own, os.getcwd()]
    del sys.argv[1:]
    # Not the real path: where an installer links each file, that is its cache.
    spec = importlib.util.spec_from_file_location("harrier", os.path.join(os.path.dirname(__file__), "__init__.py"))
    assert spec and spec.loader
    sys.modules["harrier"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["harrier"])
    runpy.run_module("harrier.worker", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _boot()
