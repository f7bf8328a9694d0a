"""Run Python calls on one machine or on a cluster, through the interface of concurrent.futures.

``LocalCluster`` starts a cluster on this machine, and ``Executor`` runs calls on any cluster.
"""

from harrier._errors import Error

__all__ = ["Error", "Executor", "Handle", "LocalCluster"]

# The harrier command and every worker's process import this package too, and need none of these.
_LAZY = {"Executor": "harrier._executor", "Handle": "harrier._values", "LocalCluster": "harrier._local"}

TYPE_CHECKING = False  # type checkers know the name, and typing is slow to import
if TYPE_CHECKING:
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
