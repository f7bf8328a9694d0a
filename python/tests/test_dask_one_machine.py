"""Graphs that Dask builds for one machine, on workers that share no folder and may die."""

import concurrent.futures
import contextlib
import dataclasses
import fcntl
import os
import signal
import sqlite3
import subprocess
import time

import pytest
from daemons import PATIENCE, Cluster
from gate import hold, worker_pid

import harrier

dask = pytest.importorskip("dask", "2025.1", reason="Dask is not installed")
dd = pytest.importorskip("dask.dataframe", reason="pandas or pyarrow is not installed", exc_type=ImportError)
da, db = pytest.importorskip("dask.array"), pytest.importorskip("dask.bag")
numpy, pandas = pytest.importorskip("numpy"), pytest.importorskip("pandas")

ROWS = 2000


@pytest.fixture(scope="module")
def private_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def apart(program, private_folder):
    """An executor on two workers whose TMPDIR has one path, but separate contents."""
    mount = 'mount -t tmpfs -o size=64m tmpfs "$0" && TMPDIR=$0 exec "$@"'
    private = ["unshare", "-m", "sh", "-c", mount, private_folder]
    if subprocess.run(["env", *private, "true"], capture_output=True).returncode:
        pytest.skip("it needs the right to make mount namespaces")
    with Cluster(program) as cluster:
        cluster.scheduler("--reserve=0")
        cluster.worker(1, under=private)
        cluster.worker(1, under=private)
        with harrier.Executor(cluster.addrs, cluster.token) as executor:
            yield executor


def frame():
    keys = numpy.random.default_rng(1).permutation(ROWS)
    return dd.from_pandas(pandas.DataFrame({"k": keys, "v": range(ROWS), "s": map(str, keys % 7)}), npartitions=4)


def shuffled():
    return frame().shuffle("k")


def groups():
    return db.range(ROWS, npartitions=4).groupby(lambda n: hash(str(n % 50))).map(lambda group: sorted(group[1]))


def rows(value):
    if isinstance(value, pandas.DataFrame):
        return sorted(value.itertuples(index=value.index.name is not None, name=None))
    return sorted(value.tolist() if isinstance(value, numpy.ndarray) else value)


GRAPHS = {
    "merge": lambda: frame().merge(frame().assign(k=lambda f: ROWS - 1 - f.k), on="k"),
    "shuffle": shuffled,
    "set_index": lambda: frame().set_index("k"),
    "sort_values": lambda: frame().sort_values("k"),
    "empty parts": lambda: frame().shuffle("s", npartitions=12),
    "optimised": lambda: shuffled().optimize(),
    "delayed": lambda: dask.delayed(pandas.concat)(shuffled().to_delayed()),
    "array": lambda: shuffled().v.to_dask_array(),
    "bag": groups,
    "bag in delayed": lambda: dask.delayed(list)(groups()),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_shuffles_lose_no_rows(apart, name):
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        graph = GRAPHS[name]()
        assert rows(graph.compute(scheduler=apart)) == rows(graph.compute(scheduler="synchronous"))


@pytest.mark.parametrize("make", [shuffled, groups])
def test_persist_outlasts_the_executor(apart, make):
    kept, want = make().persist(scheduler=apart), rows(make().compute(scheduler="synchronous"))
    assert rows(kept.compute(scheduler="synchronous")) == want
    assert rows(kept.compute(scheduler=apart)) == want


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_the_executor_is_refused_as_a_pool(apart, scheduler):
    with dask.config.set(scheduler=scheduler, pool=apart), pytest.raises(harrier.Error, match="not as its pool"):
        shuffled().compute()


@pytest.mark.parametrize(("before", "after"), [(1, 1), (1, 5), (5, 1), (7, 9), (12, 30)])
@pytest.mark.filterwarnings("ignore:Computing mixed collections")
def test_shuffles_in_two_stages_and_of_every_shape(apart, monkeypatch, before, after):
    monkeypatch.setattr("harrier._dask_shuffle._MAX_DIRECT", 16)
    table = frame().repartition(npartitions=before).shuffle("k", npartitions=after)
    bag = db.range(ROWS, npartitions=before).groupby(lambda n: n % 50, npartitions=after)
    twice = dask.delayed(list)(table.shuffle("s").to_delayed()[-2:])
    for got, want in zip(*(dask.compute(table, bag, twice, scheduler=way) for way in (apart, "sync")), strict=True):
        if isinstance(got, list) and isinstance(got[0], tuple):
            assert {key: sorted(group) for key, group in got} == {key: sorted(group) for key, group in want}
        else:
            assert list(map(rows, got if isinstance(got, list) else [got])) == list(
                map(rows, want if isinstance(want, list) else [want])
            )


def test_a_shuffle_that_is_not_understood_is_refused(apart, monkeypatch):
    monkeypatch.setattr("harrier._dask_shuffle._READERS", {})
    for graph in shuffled(), groups():
        with pytest.raises(harrier.Error, match="does not know"):
            graph.compute(scheduler=apart)


def test_a_bag_shuffles_items_of_a_class_that_travels(apart):
    kind = dataclasses.make_dataclass("Record", ["n"])
    bag = db.range(20, npartitions=4).map(kind).groupby(lambda record: record.n % 2)
    got = {key: sorted(group, key=lambda record: record.n) for key, group in bag.compute(scheduler=apart)}
    assert got == {key: [kind(n) for n in range(key, 20, 2)] for key in (0, 1)}


def test_shuffle_under_kill_repeats_no_rows_and_leaves_nothing(own_cluster, connect, gate, tmp_path):
    class Late(int):
        """The last of a partition, which is stored a row at a time: the others have been appended by then."""

    def key(n):
        if type(n).__name__ == "Late" and not (tmp_path / "held").exists():
            (tmp_path / "held").touch()
            hold(address)
        return n % 5

    address, folder = gate.address, tmp_path / "tmp"
    folder.mkdir()
    own_cluster.env["TMPDIR"] = str(folder)
    own_cluster.scheduler("--reserve=0")
    workers = {worker.process.pid: worker for worker in [own_cluster.worker(1), own_cluster.worker(1)]}
    bag = db.from_sequence([*range(99), Late(99)], npartitions=4).groupby(key, blocksize=1, shuffle="disk")
    driver = concurrent.futures.ThreadPoolExecutor(1)
    result = driver.submit(bag.compute, scheduler=connect(own_cluster))
    driver.shutdown(wait=False)
    workers[gate.arrival().worker_pid].kill()
    assert sorted(n for _, group in result.result(PATIENCE) for n in group) == list(range(100))
    assert not list(folder.glob("**/*.partd"))


def test_store_into_memory_is_refused(apart, tmp_path):
    for target in numpy.zeros(8), numpy.memmap(tmp_path / "mapped", float, "w+", shape=8):
        for lock in True, False:
            with pytest.raises(harrier.Error, match="only a copy"):
                da.store(da.ones(8, chunks=2), target, lock=lock, scheduler=apart)


def test_writes_under_a_lock_take_turns(apart, tmp_path):
    class File:
        def __setitem__(self, index, values):
            with open(tmp_path / "stored", "ab") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # it raises if another is writing
                time.sleep(0.02)
                file.write(values.tobytes())

    da.store(da.ones(20, chunks=2, dtype="u1"), File(), scheduler=apart)
    assert os.path.getsize(tmp_path / "stored") == 20


def csv_rows(path):
    return len(pandas.read_csv(path))


def sql_rows(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("select count(*) from t").fetchone()[0]


APPENDERS = {
    "single file": ("pandas", lambda table, path: table.to_csv(path, single_file=True), csv_rows),
    "mode a": ("pandas", lambda table, path: table.repartition(npartitions=1).to_csv([path], mode="a"), csv_rows),
    "hdf": ("tables", lambda table, path: table.to_hdf(path, key="t"), lambda path: len(pandas.read_hdf(path))),
    "sql": ("sqlalchemy", lambda table, path: table.to_sql("t", f"sqlite:///{path}"), sql_rows),
}


@pytest.mark.parametrize("name", APPENDERS)
def test_appends_make_one_whole_file_in_the_client(apart, private_folder, name):
    package, write, count = APPENDERS[name]
    pytest.importorskip(package, reason=f"{package} is not installed")
    path = str(private_folder / name)
    with dask.config.set(scheduler=apart):
        write(shuffled()[["k", "v"]], path)
    assert count(path) == ROWS


def test_appends_repeat_no_rows_when_a_worker_dies(own_cluster, connect, tmp_path):
    class Deadly:
        """Kills the first worker that formats it, which is after the rows before it have been written."""

        def __str__(self):
            if "TEST_WORKER_PID" in os.environ and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(worker_pid(), signal.SIGKILL)
            return "last"

    own_cluster.scheduler("--reserve=0")
    own_cluster.worker(1)
    own_cluster.worker(1)
    with dask.config.set({"scheduler": connect(own_cluster), "dataframe.convert-string": False}):
        table = dd.from_pandas(pandas.DataFrame({"v": [*range(20_000), Deadly()]}), npartitions=2)
        table.to_csv(tmp_path / "all.csv", single_file=True, chunksize=100)
    assert csv_rows(tmp_path / "all.csv") == 20_001


def test_parquet_needs_a_shared_folder(apart, private_folder, tmp_path):
    with dask.config.set(scheduler=apart):
        with pytest.raises(harrier.Error, match="a worker does not"):
            frame().to_parquet(private_folder / "parquet", partition_on="s")
        frame().to_parquet(tmp_path, partition_on="s")
    assert len(pandas.read_parquet(tmp_path)) == ROWS


def test_other_files_need_a_shared_folder(apart, private_folder):
    with dask.config.set(scheduler=apart):
        for write in frame().to_json, groups().map(str).to_textfiles:
            with pytest.raises(harrier.Error, match="a worker does not"):
                write(str(private_folder / "text" / "*.txt"))


def test_zarr_needs_a_shared_folder(apart, private_folder, tmp_path):
    pytest.importorskip("zarr", reason="zarr is not installed")
    ones, private, shared = da.ones(8, chunks=2), str(private_folder / "zarr"), str(tmp_path / "zarr")
    ones.to_zarr(private)
    with dask.config.set(scheduler=apart):
        for use in da.from_zarr(private).sum().compute, lambda: ones.to_zarr(private + "2"):
            with pytest.raises(harrier.Error, match="a worker does not"):
                use()
        ones.to_zarr(shared)
        assert da.from_zarr(shared).sum().compute() == 8
