import os
import sys
import time

import pytest

import harrier


def allocate_without_end():
    held = []
    for _ in range(200):
        held.append(b"x" * (5 << 20))
        time.sleep(0.005)


@pytest.mark.skipif(sys.platform != "linux", reason="limits hold only on Linux")
def test_a_call_that_passes_its_memory_is_ended_alone(cluster, connect):
    executor = connect(cluster, resources={"memory": "128MiB"})
    with pytest.raises(harrier.Error, match=r"declared 128 MiB .* peak of") as caught:
        executor.submit(allocate_without_end).result()
    assert caught.value.code == "memory_exceeded"
    assert executor.submit(os.getpid).result() > 0
