import json
import subprocess

from daemons import PATIENCE

import harrier


def issue(program, addr, token, *flags):
    command = [program, "token", "create", "--json", "--addr", addr, "--tenant", "ads", *flags]
    return json.loads(subprocess.check_output(command, env={"HARRIER_TOKEN": token}, timeout=PATIENCE))


def test_calls_values_and_handles(cluster, connect, program):
    executor = connect(cluster, token=issue(program, cluster.addrs[0], cluster.token)["token"])
    doubled = executor.submit(bytes.__mul__, executor.put(b"x" * (4 << 20)), 2)
    assert executor.submit(len, doubled).result(PATIENCE) == len(doubled.result(PATIENCE)) == 8 << 20


def test_what_a_token_may_not_do(cluster, connect, program):
    for flags, settings in [(["--no-commands"], {}), (["--read-only"], {}), ([], {"tenant": "web"})]:
        token = issue(program, cluster.addrs[0], cluster.token, *flags)["token"]
        assert connect(cluster, token=token, **settings).submit(int).exception(PATIENCE).code == "forbidden"


def nested(tenant):
    with harrier.Executor(tenant=tenant) as inner:
        return getattr(inner.submit(int).exception(PATIENCE), "code", "done")


def test_call_in_a_local_cluster_is_not_handed_its_token(program):
    with harrier.LocalCluster(slots=2) as local:
        token = issue(program, local.addr, local.token)["token"]
        with harrier.Executor(local.addr, token) as executor:
            assert list(executor.map(nested, ["ads", "web"], timeout=PATIENCE)) == ["done", "forbidden"]


def nested_in_a_cluster_of_its_own():
    with harrier.LocalCluster(slots=2) as own, own.executor() as executor:
        return executor.submit(nested, "web").result(PATIENCE)


def test_call_may_start_a_cluster_of_its_own(cluster, connect, program):
    executor = connect(cluster, token=issue(program, cluster.addrs[0], cluster.token)["token"])
    assert executor.submit(nested_in_a_cluster_of_its_own).result(PATIENCE) == "done"
