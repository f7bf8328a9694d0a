"""The command `ray`, kept from looking up its own address by the route to a public name server.

The processes that it starts are kept from that by Ray's setting for one machine, under which the command itself would
refuse to join a cluster.
"""

import os

from ray._private import services
from ray.scripts.scripts import main

if __name__ == "__main__":
    services.node_ip_address_from_perspective = lambda *_: "127.0.0.1"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    main()
