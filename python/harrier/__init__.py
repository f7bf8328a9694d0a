"""Run Python calls on one machine or on a cluster, through the interface of concurrent.futures.

``LocalCluster`` starts a cluster on this machine, and ``Executor`` runs calls on any cluster.
Importing the package also gives joblib, and so scikit-learn, the backend ``"harrier"``.
"""

import sys

from harrier._errors import Error

__all__ = ["Actor", "Error", "Executor", "Handle", "LocalCluster"]

# The harrier command and every worker's process import this package too, and need none of these.
_LAZY = {
    "Actor": "harrier._actor",
    "Executor": "harrier._executor",
    "Handle": "harrier._values",
    "LocalCluster": "harrier._local",
}

TYPE_CHECKING = False  # type checkers know the name, and typing is slow to import
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from harrier._actor import Actor
    from harrier._executor import Executor
    from harrier._local import LocalCluster
    from harrier._values import Handle
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'harrier' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(_LAZY[name], fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


class _JoblibFinder:
    """Registers the backend when joblib is imported. joblib has no entry points, and is slow to import."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != "joblib":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _JoblibLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _JoblibLoader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        assert module.__spec__
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _register_with_joblib()


def _register_with_joblib() -> None:
    if hasattr(__import__("joblib"), "parallel_config"):  # since 1.3
        __import__("harrier._joblib")


if sys.modules.get("joblib"):
    _register_with_joblib()
else:
    sys.meta_path.insert(0, _JoblibFinder())
