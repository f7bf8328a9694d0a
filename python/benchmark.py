"""Real Python work through Harrier, dask.distributed and Ray, in turns, each on its default settings.

Each side has a client, a scheduler in a process of its own, and two single-threaded workers that share no folder but
that of the input, which is read-only. Each workload has a new client, a small warm-up, and then rounds in which the
sides' order alternates and their answers must agree. A row that ends in /kill repeats a workload while a worker is
killed. The row "spill" holds four times the memory that the workers' cgroups allow. The row "metg" is Task
Bench's measure: the least time for a task at which a stencil graph still runs at half of the kernel's peak rate.

It needs Linux, Go to build Harrier, and the package distributed. What needs another package, or a right that is
lacking, is skipped. The status is 1 if a row fails or misses its target.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import re
import statistics
import sys
from collections.abc import Iterator

from measuring import sandbox, stencil, workloads
from measuring.clusters import CLUSTERS
from measuring.contender import Contender, Failed, Outcome
from measuring.report import HEADER, Row
from measuring.sandbox import Unavailable
from measuring.workloads import WORKLOADS, Round, Workload, same_answer
from tests.daemons import build

# When to kill, as a share of the CPU time that the workers need. The next is tried if the round ended first.
KILL_POINTS = (0.5, 0.3, 0.1)
QUICK_KILL = "shuffle-8"  # only one, since a new worker is slow to start


class Benchmark:
    def __init__(self, box: sandbox.Sandbox, args: argparse.Namespace) -> None:
        self.box, self.args = box, args
        self.sides = {name: Contender(name, box) for name in CLUSTERS if name in args.side}
        self.subject = next(iter(self.sides))  # the side that is put through a kill and a lack of memory
        self.tables = box.scratch / "tables"
        self.tables.mkdir()
        self.tables_view = box.read_only_view(self.tables)

    def close(self) -> None:
        for side in self.sides.values():
            side.close()

    def rows(self) -> Iterator[Row]:
        # Ray's go first, so that its cluster, which is never quite idle, can then be ended.
        for name, workload in sorted(WORKLOADS.items(), key=lambda item: "ray" not in item[1].targets):
            if "ray" in self.sides and "ray" not in workload.targets:
                self.sides["ray"].close()
            killable = workload.is_graph and (name == QUICK_KILL or not self.args.quick)
            wanted = [row for row in [name, f"{name}/kill"][: 1 + killable] if self.args.only.search(row)]
            if missing := [package for package in workload.needs if not importlib.util.find_spec(package)]:
                yield from (Row(row, skipped=[f"{missing[0]} is not installed"]) for row in wanted)
            elif wanted and name == "spill":
                yield self._spill()
            elif wanted and name == "metg":
                yield self._metg()
            elif wanted:
                row, outcomes = self._compare(name, workload, self.args.rounds if name in wanted else 1)
                if name in wanted:
                    yield row
                if f"{name}/kill" in wanted:
                    yield self._kill(name, row, outcomes)
                if not self.args.quick:
                    for side in self.sides.values():
                        side.end_client()

    def _round(self, workload: Workload, seed: int, tiny: bool = False) -> Round:
        tiny = tiny or self.args.quick
        if not workload.table:
            return Round(seed, tiny)
        table = workload.table.shrunk() if tiny else workload.table
        if not (self.tables / table.name).exists():
            table.write(self.tables / table.name)
        return Round(seed, tiny, self.tables_view / table.name)

    def _compare(self, name: str, workload: Workload, rounds: int) -> tuple[Row, dict[str, list[Outcome]]]:
        row = Row(name) if self.args.quick else Row(name, workload.targets, workload.calls)
        outcomes: dict[str, list[Outcome]] = {side: [] for side in self.sides if side in ("harrier", *workload.targets)}
        for seed in range(1 if self.args.quick else 0, rounds + 1):  # 0 is the warm-up
            at = self._round(workload, seed, tiny=not seed)
            for side in list(outcomes)[:: 1 if seed % 2 else -1]:
                outcome = None
                with _noted_in(row):
                    outcome = self.sides[side].run(name, at)
                if not outcome:
                    del outcomes[side]
                elif seed:
                    outcomes[side].append(outcome)
        for side, runs in outcomes.items():
            row.rounds[side] = [run.seconds for run in runs]
            if not self.args.quick:
                row.client_bytes[side] = self.sides[side].client_memory()
            if not all(same_answer(a.answer, b.answer) for a, b in zip(runs, outcomes.get("dask", []), strict=False)):
                row.failures.append(f"{side}: its answer is not Dask's")
        return row, outcomes

    def _kill(self, name: str, undisturbed: Row, outcomes: dict[str, list[Outcome]]) -> Row:
        row = Row(f"{name}/kill")
        if self.subject not in outcomes:
            row.failures = undisturbed.failures
            return row
        cpu = statistics.median(run.worker_cpu for run in outcomes[self.subject])
        # The round is a new one, so that nothing of it is kept anywhere.
        at = self._round(WORKLOADS[name], len(outcomes[self.subject]) + 1)
        with _noted_in(row):
            for point in KILL_POINTS:
                if outcome := self.sides[self.subject].run_and_kill(name, at, point * cpu):
                    break
                at = dataclasses.replace(at, seed=at.seed + 1)
                self.sides[self.subject].run(name, self._round(WORKLOADS[name], 0, tiny=True))  # for a new worker
            else:
                raise Unavailable("it ended too soon to be killed midway")
            row.rounds[self.subject] = [outcome.seconds]
            judge = self.sides["dask" if "dask" in outcomes else self.subject]
            if not same_answer(outcome.answer, judge.run(name, at).answer):
                raise Failed(f"{self.subject}: its answer is not that of {judge.name} with no kill")
        return row

    def _metg(self) -> Row:
        """Double the tasks' size. A side drops out once it is efficient enough."""
        row, quick = Row("metg"), self.args.quick
        peak = stencil.peak_rate(stencil.SIZES[0] if quick else 2 * stencil.SIZES[-1])
        going = list(self._stencil_times(row, list(self.sides), [Round(0, True, iterations=1)]))  # the warm-up
        for size in stencil.SIZES[: 1 if quick else None]:
            rounds = [Round(size + n, quick, iterations=size) for n in range(self.args.rounds)]
            times, going = self._stencil_times(row, going, rounds), []
            for side, seconds in times.items():
                curve = row.curves.setdefault(side, [])
                curve.append(
                    stencil.Point.of(size, workloads.stencil_steps(rounds[0]), statistics.median(seconds), peak)
                )
                if quick:
                    row.rounds[side] = [curve[-1].granularity]
                elif curve[-1].efficiency < stencil.THRESHOLD:
                    going.append(side)
                elif len(curve) > 1:
                    row.rounds[side] = [stencil.metg(curve)]
                else:
                    row.failures.append(f"{side}: even the smallest tasks are efficient enough")
        row.failures += [f"{side}: even the largest tasks are not efficient enough" for side in going]
        for contender in self.sides.values():
            contender.end_client()
        return row

    def _stencil_times(self, row: Row, sides: list[str], rounds: list[Round]) -> dict[str, list[float]]:
        """Return the times of the sides that gave the right answer in every round."""
        times: dict[str, list[float]] = {side: [] for side in sides}
        for n, at in enumerate(rounds):
            answer = stencil.unfold(stencil.shortcut, at.iterations, workloads.stencil_steps(at), at.seed)
            for side in list(times)[:: -1 if n % 2 else 1]:
                with _noted_in(row):
                    outcome = self.sides[side].run("metg", at)
                    if outcome.answer != answer:
                        raise Failed(f"{side}: its answer is wrong")
                    times[side].append(outcome.seconds)
                if len(times[side]) <= n:
                    del times[side]
        return times

    def _spill(self) -> Row:
        self.close()
        row, at = Row("spill"), Round(1, self.args.quick)
        with _noted_in(row), contextlib.closing(Contender(self.subject, self.box, workloads.WORKER_MEMORY)) as side:
            outcome = side.run("spill", at)
            row.rounds[side.name], row.client_bytes[side.name] = [outcome.seconds], side.client_memory()
            if not same_answer(outcome.answer, [workloads.spill_answer(at)]):
                raise Failed(f"{side.name}: its answer is wrong")
        return row


@contextlib.contextmanager
def _noted_in(row: Row) -> Iterator[None]:
    try:
        yield
    except Failed as cause:
        row.failures.append(str(cause))
    except Unavailable as cause:
        row.skipped.append(str(cause))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.epilog = "workloads:\n  " + "\n  ".join(WORKLOADS)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to run, like 'shuffle-8$' or /kill")
    parser.add_argument("--side", action="append", choices=CLUSTERS, help="run only this side; repeatable")
    parser.add_argument("--rounds", type=int, help="rounds after the warm-up; the default is 3")
    parser.add_argument("--quick", action="store_true", help="one tiny round, which checks answers but no targets")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    try:
        args.only = re.compile(args.only)
    except re.error as cause:
        parser.error(f"--only: {cause}")
    if args.rounds is None:
        args.rounds = 1 if args.quick else 3
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    has_ray = importlib.util.find_spec("ray")
    if args.side and "ray" in args.side and not has_ray:
        parser.error("--side: ray is not installed")
    args.side = args.side or [side for side in CLUSTERS if side != "ray" or has_ray]
    return args


def main() -> None:
    args = parse_arguments()
    box = sandbox.enter(lambda box: "harrier" in args.side and build(box.program.parent))
    if not box.isolated:
        print("This machine allows no namespaces, so the workers can see each other's folders.", file=sys.stderr)
    progress = sys.stderr if args.json else sys.stdout
    print(HEADER, file=progress, flush=True)
    rows = []
    with contextlib.closing(Benchmark(box, args)) as benchmark:
        for row in benchmark.rows():
            rows.append(row)
            print(row, file=progress, flush=True)
    if not rows:
        sys.exit("--only matches no row; --help lists the workloads")
    if args.json:
        print(json.dumps([row.as_json() for row in rows]))
    sys.exit(any(row.failures or row.misses() for row in rows))


if __name__ == "__main__":
    main()
