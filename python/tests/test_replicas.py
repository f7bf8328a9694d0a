"""Calls that run on several workers at once."""

import os
import time

import pytest
from daemons import PATIENCE

import harrier


def test_a_replica_answers_for_one_that_hangs(program, tmp_path):
    def hang_if_first(folder):
        try:
            os.mkdir(folder)
        except FileExistsError:
            print("this is not repeated")
            return bytes(3 << 20)
        time.sleep(600)

    with harrier.LocalCluster(workers=2, slots=1) as cluster, cluster.executor(replicas=2) as executor:
        value = executor.submit(hang_if_first, tmp_path / "first")
        assert executor.submit(len, value).result(PATIENCE) == 3 << 20
        with pytest.raises(ValueError, match="replicas"):
            executor.actor(list)


def test_too_many_replicas():
    with pytest.raises(ValueError, match="from 1 to 16"):
        harrier.Executor(replicas=17)
