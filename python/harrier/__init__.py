"""Run Python calls on a Harrier cluster, through the interface of concurrent.futures.

The cluster's workers serve them with ``--executor 'python=python -m harrier.worker'``.
"""

from harrier._errors import Error
from harrier._executor import Executor

__all__ = ["Error", "Executor"]
