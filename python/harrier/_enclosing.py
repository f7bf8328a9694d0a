"""Finds the LocalCluster, if any, in which this process serves a call."""

import json
import os

from harrier import _parent
from harrier._errors import Error


def cluster() -> tuple[str, str] | None:
    """Return the address and the token for an executor that was given no address, if it is inside a LocalCluster.

    The two come as a pair, so that the token goes to no other cluster. A LocalCluster hands down no HARRIER_ADDR,
    so one that is set was set by the call, and wins.
    """
    path = os.environ.get("HARRIER_LOCAL_CLUSTER")
    if not path or os.environ.get("HARRIER_ADDR"):
        return None
    try:
        with open(path, "rb") as file:
            card = json.load(file)
    except (OSError, ValueError) as cause:
        raise Error(
            f"cannot find the LocalCluster of this call: {cause}; give addr and token", "unavailable"
        ) from cause
    return card["addr"], _parent.token() or card["token"]
