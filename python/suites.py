"""Runs the array, bag and dataframe tests that ship in Dask, with Harrier or dask.distributed as the default scheduler.
`run --on harrier joblib` runs joblib's tests of a backend instead.

The two workers share no temporary folder with each other or the client, and nothing can reach another host. Left out
are the slow tests, and those that need the network, S3, a GPU or a cluster of their own. Each outcome is recorded at
once, and a run goes on where the last one stopped. It needs Linux's namespaces, and Go to build Harrier.
"""

import argparse
import collections
import contextlib
import importlib.util
import json
import random
import sys
from pathlib import Path
from typing import Any

from measuring import START_TIMEOUT, sandbox
from measuring.client import Client, Lost
from measuring.clusters import Dask, Harrier
from tests.daemons import build

SIDES = {"harrier": Harrier, "distributed": Dask}
SUITES = ["dask/array", "dask/bag", "dask/dataframe"]
JOBLIB_FILES = ["joblib/test/test_parallel.py", "joblib/test/test_dask.py"]
CLIENTS = {"dask": "measuring.suite_client", "joblib": "measuring.joblib_client"}
OWN_CLUSTERS = {"test_distributed.py", "test_diagnostics.py"}
FAILURES = ("failed", "timeout", "crashed")
OUTCOMES = ("passed", *FAILURES, "xfailed", "skipped")
ORDER_SEED = 1
USAGE_ERROR = 4  # pytest's status

Record = dict[str, Any]


class Results:
    """One side's outcomes, a line of JSON for each. A test's last line counts."""

    def __init__(self, folder: Path) -> None:
        self.path, self.log = folder / "results.jsonl", folder / "log"
        self.tests: dict[str, Record] = {}
        for line in self.path.read_text().splitlines() if self.path.exists() else []:
            with contextlib.suppress(json.JSONDecodeError):  # a line that was cut short
                record = json.loads(line)
                self.tests[record["test"]] = record

    def add(self, record: Record) -> None:
        self.tests[record["test"]] = record
        with self.path.open("a") as file:
            file.write("\n" + json.dumps(record))

    def failures(self) -> set[str]:
        return {test for test, record in self.tests.items() if record["outcome"] in FAILURES}


def package_of(test: str) -> str:
    return test.partition("/")[0]


def select(names: list[str]) -> dict[str, list[str]]:
    """Return pytest's arguments for each file. Two files come in the same shuffled order in every selection."""
    spec = importlib.util.find_spec(package_of(names[0]))
    if not spec or not spec.origin:
        sys.exit(f"{package_of(names[0])} is not installed")
    packages = Path(spec.origin).parent.parent
    files = collections.defaultdict(list)
    for name in names:
        given, separator, test = name.partition("::")
        path = packages / given
        if not path.exists():
            sys.exit(f"{path} does not exist; name tests like dask/bag/tests/test_bag.py::test_bag_map")
        for file in path.rglob("test_*.py") if path.is_dir() else [path]:
            if file.name not in OWN_CLUSTERS:
                files[str(file).removeprefix(f"{packages}/")].append(f"{file}{separator}{test}")
    return {file: files[file] for file in sorted(files, key=lambda f: random.Random(f"{ORDER_SEED}{f}").random())}


class Run:
    def __init__(self, box: sandbox.Sandbox, args: argparse.Namespace) -> None:
        self.box, self.args = box, args
        self.package = package_of(args.tests[0])
        self.results = Results(args.results.resolve() / (args.on if self.package == "dask" else self.package))
        self.results.path.parent.mkdir(parents=True, exist_ok=True)
        self.only = self.results.failures() if args.failed else None
        self.done = set() if args.again or args.failed else set(self.results.tests)
        self.files = select(args.tests)
        if self.only is not None:
            failing = {test.partition("::")[0] for test in self.only}
            self.files = {file: arguments for file, arguments in self.files.items() if file in failing}

    def finish(self) -> None:
        while self.files:
            with contextlib.closing(SIDES[self.args.on](self.box)) as cluster:
                client = Client(cluster, CLIENTS[self.package], self.results.log)
                try:
                    for file in list(self.files):
                        if not self._run_file(file, client, cluster):
                            break
                finally:
                    client.kill()
        counts = collections.Counter(record["outcome"] for record in self.results.tests.values())
        print(", ".join(f"{counts[outcome]:,} {outcome}" for outcome in OUTCOMES))

    def _run_file(self, file: str, client: Client, cluster: Harrier | Dask) -> bool:
        """Return whether the client and the cluster are still fit for use."""
        choice = {"done": self.done, "only": self.only, "sample": self.args.sample}
        running, progressed = None, False
        try:
            client.send(([*self.files[file], "-k", self.args.k], choice))
            while True:
                event, detail = client.receive(self.args.timeout if progressed else START_TIMEOUT)
                if event == "finished":
                    break
                running, progressed = detail if event == "started" else None, True
                if event == "ended":
                    self._record(detail)
                    if not cluster.is_whole():
                        return False
        except Lost as cause:
            self._record_loss(running or (None if progressed else file), str(cause))
            if not progressed:
                del self.files[file]
            return False
        if running:  # it ended pytest's session
            self._record_loss(running, f"pytest ended with status {detail}")
            return False
        if detail == USAGE_ERROR and not progressed:
            print(f"{file}: pytest refused the selection; see {self.results.log}")
        del self.files[file]
        print(f"{file}: {len(self.results.tests)} tests so far, {len(self.files)} files left", flush=True)
        return True

    def _record_loss(self, test: str | None, error: str) -> None:
        if test:
            self._record({"test": test, "outcome": "timeout" if "timeout" in error else "crashed", "error": error})

    def _record(self, record: Record) -> None:
        self.results.add(record)
        self.done.add(record["test"])
        if record["outcome"] in FAILURES:
            print(f"  {record['outcome']}: {record['test']}: {record['error']}", flush=True)


def run(args: argparse.Namespace) -> None:
    args.tests = JOBLIB_FILES if args.tests == ["joblib"] else args.tests or SUITES
    packages = set(map(package_of, args.tests))
    if packages != {"dask"} and (packages, args.on) != ({"joblib"}, "harrier"):
        sys.exit("name either Dask's tests, like dask/bag, or joblib's, which run only on harrier")
    box = sandbox.enter(lambda box: args.on == "harrier" and build(box.program.parent))
    if not box.isolated:
        sys.exit("it needs unshare, ip and the right to make namespaces")
    Run(box, args).finish()


def compare(args: argparse.Namespace) -> None:
    sides = {side: Results(args.results / side) for side in SIDES}
    common = set.intersection(*(set(results.tests) for results in sides.values()))
    print(f"{'run on both':16}" + "".join(f"{side:>13}" for side in sides))
    counts = [collections.Counter(results.tests[test]["outcome"] for test in common) for results in sides.values()]
    for outcome in OUTCOMES:
        print(f"{outcome:16}" + "".join(f"{count[outcome]:13,}" for count in counts))
    print(f"{'on one only':16}" + "".join(f"{len(results.tests) - len(common):13,}" for results in sides.values()))
    on_both = set.intersection(*(results.failures() for results in sides.values()))
    for side, results in sides.items():
        alone = sorted(results.failures() & common - on_both)
        print(f"\n{len(alone):,} fail only on {side}")
        for test in alone:
            print(f"  {test}: {results.tests[test]['error']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    runner = commands.add_parser("run", help="run the tests that have no outcome yet")
    runner.set_defaults(command=run)
    runner.add_argument("--on", choices=SIDES, required=True)
    runner.add_argument("tests", nargs="*", help="like joblib, dask/bag, or dask/bag/tests/test_bag.py::test_bag_map")
    runner.add_argument("-k", default="", metavar="EXPRESSION", help="as in pytest")
    runner.add_argument("--again", action="store_true", help="also run the tests that have an outcome")
    runner.add_argument("--failed", action="store_true", help="run only the tests that failed")
    runner.add_argument("--sample", type=float, default=1, help="the share of tests to run, the same on both sides")
    runner.add_argument("--timeout", type=float, default=90, help="seconds for a test; more on a crowded machine")
    comparer = commands.add_parser("compare", help="count the outcomes, and list the tests that fail on one side only")
    comparer.set_defaults(command=compare)
    for command in runner, comparer:
        command.add_argument("--results", type=Path, default=Path("build/suites"), help="holds a folder for each side")
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
