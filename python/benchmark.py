"""Trivial Python calls through Harrier and through dask.distributed, in turns, on loopback.

Each side has a client, a scheduler in a process of its own, and the same number of single-threaded Python
processes. It needs Go, to build the daemons, and the packages dask and distributed.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distributed

import harrier
from tests.daemons import PATIENCE, Cluster, build


def increment(n):
    return n + 1


@contextlib.contextmanager
def harrier_side(folder, processes):
    with Cluster(build(folder)) as cluster:
        cluster.scheduler()
        for _ in range(processes):
            cluster.worker(1)
        with harrier.Executor(cluster.addrs, cluster.token) as executor:
            yield lambda n: executor.submit(increment, n).result(), lambda ns: list(executor.map(increment, ns))


@contextlib.contextmanager
def dask_side(folder, processes):
    contact = Path(folder) / "scheduler.json"
    common = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={contact}"]
    with contextlib.ExitStack() as stack:

        def start(program, *flags):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *common, *flags]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)

        start("scheduler", "--port=0")
        for _ in range(processes):
            start("worker", "--nthreads=1", "--no-nanny", f"--local-directory={folder}")
        client = stack.enter_context(distributed.Client(scheduler_file=str(contact), timeout=PATIENCE))
        client.wait_for_workers(processes, timeout=PATIENCE)
        yield (
            lambda n: client.submit(increment, n, pure=False).result(),
            lambda ns: client.gather(client.map(increment, ns, pure=False)),
        )


def settle(call):
    """A call queues behind whatever a scheduler still has to tidy, which must not fall in the other's turn."""
    time.sleep(0.2)
    call(0)


def measure(call, call_all, calls, trips):
    times = []
    for n in range(trips):
        began = time.perf_counter()
        result = call(n)
        times.append(time.perf_counter() - began)
        assert result == n + 1
    began = time.perf_counter()
    results = call_all(range(calls))
    rate = calls / (time.perf_counter() - began)
    assert results == list(range(1, calls + 1))
    settle(call)
    return {"calls_per_second": rate, "round_trip_ms": statistics.median(times) * 1000}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2, help="Python worker processes on each side")
    parser.add_argument("--rounds", type=int, default=5, help="rounds, after one of warm-up")
    parser.add_argument("--calls", type=int, default=5000, help="calls in a round's map")
    parser.add_argument("--trips", type=int, default=200, help="calls that a round makes one at a time")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        harrier_side(folder, args.processes) as ours,
        dask_side(folder, args.processes) as theirs,
    ):
        sides = {"harrier": ours, "dask": theirs}
        rounds = [
            {name: measure(*side, args.calls, args.trips) for name, side in sides.items()}
            for _ in range(1 + args.rounds)
        ][1:]
    report = {}
    for figure in rounds[0]["harrier"]:
        medians = {name: statistics.median(each[name][figure] for each in rounds) for name in sides}
        report[figure] = {**medians, "ratio": medians["harrier"] / medians["dask"]}
    if args.json:
        print(json.dumps(report))
        return
    print(f"{'':18}{'Harrier':>12}{'Dask ' + distributed.__version__:>18}{'ratio':>8}")
    for figure, row in report.items():
        print(f"{figure:18}{row['harrier']:12,.2f}{row['dask']:18,.2f}{row['ratio']:8.2f}")


if __name__ == "__main__":
    main()
