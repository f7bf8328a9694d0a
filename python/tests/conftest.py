import os
import shutil

import pytest
from daemons import PATIENCE, Cluster, build
from gate import Gate

import harrier


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("Go is not installed, and the daemons are built with it")
    program = build(tmp_path_factory.mktemp("bin"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(program.parent), prepend=os.pathsep)  # where a checkout looks for it
        yield program


@pytest.fixture(scope="session")
def cluster(program):
    """Four Python slots, and three without Python. Tests share it, so none may kill a daemon."""
    with Cluster(program) as cluster:
        cluster.scheduler("--reserve=0")
        cluster.worker(2, "--name=a", "--label=zone=a")
        cluster.worker(2, "--name=b", "--label=zone=b", "--resource=gpu=1")
        cluster.worker(3, python=False)
        yield cluster


@pytest.fixture
def own_cluster(program):
    with Cluster(program) as cluster:
        yield cluster


@pytest.fixture
def connect():
    made = []

    def connect(cluster, **settings):
        made.append(harrier.Executor(**{"addr": cluster.addrs, "token": cluster.token, **settings}))
        return made[-1]

    yield connect
    for executor in made:
        executor.shutdown(wait=False, cancel_futures=True)
        assert not executor._started or executor._started.join(PATIENCE)


@pytest.fixture
def executor(cluster, connect):
    return connect(cluster)


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.close()
