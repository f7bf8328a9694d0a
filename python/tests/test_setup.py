"""What travels with an executor's calls: the caller's modules, files and initializer."""

import importlib
import os
import shutil
import subprocess
import sys
import textwrap
import traceback
from pathlib import Path

import pytest
from daemons import PATIENCE, Cluster
from gate import hold

import harrier
from harrier import _importer, _sources


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def distribution(name, version, source=""):
    return {f"{name}/__init__.py": source, f"{name}_dist-{version}.dist-info/RECORD": f"{name}/__init__.py,,\n"}


@pytest.fixture(scope="module")
def remote(program, tmp_path_factory):
    """One slot, on a worker whose path has the folder ``remote.path``."""
    with Cluster(program) as cluster:
        cluster.path = tmp_path_factory.mktemp("worker")
        cluster.env["PYTHONPATH"] += f"{os.pathsep}{cluster.path}"
        cluster.env["PYTHONDONTWRITEBYTECODE"] = "1"
        cluster.scheduler("--reserve=0")
        cluster.worker(1, "--name=far")
        yield cluster


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The client's working folder, which is on its path and on no worker's."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if f"{tmp_path}" in repr(getattr(module, "__spec__", "")):
            del sys.modules[name]


def load(name):
    importlib.invalidate_caches()
    return importlib.import_module(name)


def run(executor, *call):
    return executor.submit(*call).result(PATIENCE)


def test_modules_travel_with_what_they_refer_to_and_no_more(remote, connect, project):
    shop = """
        from importlib import resources
        class Item: pass
        def price(item):
            from .parts import tax
            import space.inner.rate
            return item, tax.TAX + space.inner.rate.RATE + int((resources.files(__name__) / "d/n.txt").read_text())
        def fail():
            raise KeyError("the source is shown")
    """
    files = {"shop/parts/__init__.py": "", "shop/parts/tax.py": "TAX = 1", "space/inner/rate.py": "RATE = 20"}
    write(project, {"shop/__init__.py": shop, "shop/d/n.txt": "300", "only_inside.py": "N = 7", **files})
    write(project, dict.fromkeys(["keys.py", ".env", "shop/.env", "shop/keys.py", "space/notes.txt"], ""))
    executor = connect(remote)
    assert run(executor, abs, -1) == 1
    shop = load("shop")
    item, total = run(executor, shop.price, shop.Item())
    assert (type(item), total) == (shop.Item, 321)
    assert 'raise KeyError("the source' in str(executor.submit(shop.fail).exception(PATIENCE).__cause__)

    def inside():
        import only_inside

        return only_inside.N

    assert run(executor, lambda given: given(), executor.put(inside)) == 7
    sent = executor._setup.sources.modules
    assert not {"keys", "shop.keys", "pytest", "harrier", "os"} & sent.keys()
    assert [list(sent[name].data) for name in ("shop", "space")] == [["d/n.txt"], []]


def test_computed_and_star_imports_bring_a_packages_modules(remote, connect, project):
    find = "import importlib\ndef find(name): return importlib.import_module(f'{__name__}.{name}').N"
    write(project, {"plugs/__init__.py": find, "plugs/one.py": "N = 1", "lazy.py": "from stars import *"})
    write(project, {"stars/__init__.py": "__all__ = ['two']", "stars/two.py": "N = 2"})
    executor = connect(remote)
    assert run(executor, load("plugs").find, "one") == 1
    assert run(executor, lambda: importlib.import_module("lazy").two.N) == 2


def test_the_workers_copy_is_used_only_if_it_is_the_same(remote, connect, project):
    where = "def where(): return __file__, {}"
    write(project, {"alike.py": where.format(1), "unlike.py": where.format(2)})
    write(remote.path, {"alike.py": where.format(1), "unlike.py": where.format(0)})
    executor = connect(remote)
    assert run(executor, load("alike").where) == (str(remote.path / "alike.py"), 1)
    assert run(executor, load("unlike").where)[1] == 2


def test_an_edit_counts_from_its_reload_and_leaves_no_mixture(remote, connect, project):
    write(project, {"base.py": "N = 1", "user.py": "from base import N\ndef get(): return N", "data.txt": "sent"})
    executor, user = connect(remote, initializer=os.putenv, initargs=("A", "b"), send="data.txt"), load("user")
    assert run(executor, user.get) == 1
    write(project, {"base.py": "N = 22", "other.py": ""})
    load("other")
    assert run(executor, user.get) == 1
    importlib.reload(sys.modules["base"])
    assert run(executor, user.get) == 22
    assert run(executor, Path("data.txt").read_text) == "sent"


def test_a_notebook_with_autoreload_sends_its_edits_and_shows_its_lines(remote, project):
    pytest.importorskip("IPython", reason="IPython is not installed")
    script = """
        import os, sys, IPython
        cell = lambda text: IPython.InteractiveShell.instance().run_cell(text, store_history=True).raise_error()
        cell("%load_ext autoreload\\n%autoreload 2\\nimport edited, harrier, os, sys")
        cell("executor = harrier.Executor(sys.argv[1]); assert executor.submit(edited.f).result() == 1")
        cell("with open('edited.py', 'w') as file: file.write('def f(): return 22')\\nos.utime('edited.py', (0, 4e9))")
        cell("assert edited.f() == executor.submit(edited.f).result() == 22")
        cell("def fail(): return 1 / 0")
        cell("assert 'return 1 / 0' in str(executor.submit(fail).exception().__cause__)")
    """
    write(project, {"script.py": script, "edited.py": "def f(): return 1"})
    env = {**remote.env, "IPYTHONDIR": str(project / "ipython")}
    subprocess.run([sys.executable, "script.py", remote.addrs[0]], env=env, check=True, timeout=PATIENCE)


def test_an_extension_module_travels(remote, connect, project):
    built = getattr(pytest.importorskip("_bisect"), "__file__", None) or pytest.skip("_bisect is built in")
    write(project, {"fast/__init__.py": "def place(): from . import _bisect; return _bisect.bisect_left([1, 3], 2)"})
    shutil.copy(built, project / "fast")
    assert run(connect(remote), load("fast").place) == 1


def test_data_beyond_the_limit_stays_and_the_error_says_so(remote, connect, project, monkeypatch):
    monkeypatch.setattr(_sources, "MAX_DATA", 100)
    read = "def read(name): return open(__path__[0] + '/' + name).read()"
    write(project, {"heavy/__init__.py": read, "heavy/small": "1", "heavy/large": "2" * 100})
    executor, heavy = connect(remote), load("heavy")
    with pytest.warns(RuntimeWarning, match="heavy lacks large"):
        assert run(executor, heavy.read, "small") == "1"
    assert run(executor, lambda: sorted(os.listdir(heavy.__path__[0]))) == ["__init__.py", "large", "small"]
    assert f"{_importer.MAX_DATA >> 20} MiB" in executor.submit(heavy.read, "large").exception(PATIENCE).__notes__[0]


def test_dask_gets_the_modules_and_the_initializer(remote, connect, project):
    dask = pytest.importorskip("dask", reason="Dask is not installed")
    write(project, {"steps.py": "def start(n):\n global N\n N = n\ndef add(x): return x + N"})
    steps = load("steps")
    executor = connect(remote, initializer=steps.start, initargs=(5,))
    assert dask.delayed(steps.add)(1).compute(scheduler=executor) == 6


def test_the_usual_script_with_an_initializer(remote, project):
    script = """
        import sys, threading, harrier
        model, cache, calls, scale = None, {}, 0, 1
        class Holder:
            value = None
        def init(large, handle):
            global model
            model = threading.Lock(), len(large)
            cache["runs"] = cache.get("runs", 0) + 1
            Holder.value = handle
        def f(x):
            global calls
            calls += 1
            return model[1] + x * scale, cache["runs"], Holder.value, calls
        with harrier.Executor(sys.argv[1]) as other:
            initargs = bytes(20 << 20), other.put("given" * 20000)
            with harrier.Executor(sys.argv[1], initializer=init, initargs=initargs) as executor:
                assert executor.submit(f, 1).result() == ((20 << 20) + 1, 1, "given" * 20000, 1)
                model, scale = threading.Lock(), 3
                assert executor.submit(f, 1).result() == ((20 << 20) + 3, 1, "given" * 20000, 2)
    """
    write(project, {"script.py": script})
    subprocess.run([sys.executable, "script.py", remote.addrs[0]], env=remote.env, check=True, timeout=PATIENCE)


def test_an_initializer_that_raises_fails_the_calls(remote, connect, tmp_path):
    def start():
        with open(tmp_path / "runs", "a") as runs:
            runs.write("x")
        if len((tmp_path / "runs").read_text()) < 3:
            raise KeyError("no model")

    executor = connect(remote, initializer=start)
    for _ in range(2):
        error = executor.submit(abs, 1).exception(PATIENCE)
        assert repr(error) == "KeyError('no model')"
        assert "_run_initializer" in "".join(traceback.format_exception(error))
    assert (tmp_path / "runs").read_text() == "x"
    assert run(connect(remote, initializer=start, retries=1), abs, -1) == 1


def test_sent_files_are_in_the_working_folder_and_go_with_the_process(remote, connect, project, gate):
    write(project, {"in/deep/a.txt": "a" * 3_000_000, "tool": "#!/bin/sh\necho ran", "sent_code.py": "N = 4", "no": ""})
    (project / "tool").chmod(0o755)
    (project / "in/empty").mkdir()

    def look(name):
        found = sorted(str(path) for path in Path().rglob("*"))
        return found, os.path.getsize("in/deep/a.txt"), subprocess.check_output("./tool"), __import__(name).N

    executor = connect(remote, send=["in", Path("tool"), project / "sent_code.py", "in/deep"])
    paths = ["in", "in/deep", "in/deep/a.txt", "in/empty", "sent_code.py", "tool"]
    assert run(executor, look, "sent_code") == (paths, 3_000_000, b"ran\n", 4)
    folder, held = run(executor, os.getcwd), executor.submit(hold, gate.address)
    gate.arrival()
    held.cancel()
    assert run(executor, os.getcwd) != folder  # the one slot is free only once the process has been cleared away
    assert not os.path.exists(folder)


def test_bad_settings_are_the_constructors_to_report(project):
    write(project, {"a/x": "", "b/x": "", "c/y": ""})
    with pytest.raises(FileNotFoundError, match=r"send names.*absent"):
        harrier.Executor(token="t", send=["absent"])
    with pytest.raises(TypeError, match="initializer"):
        harrier.Executor(token="t", initializer=1)
    os.chdir("c")
    with pytest.raises(ValueError, match="would arrive as x"):
        harrier.Executor(token="t", send=["../a/x", "../b/x"])


def test_a_missing_package_is_named(remote, connect, project):
    write(project, distribution("rare", "1.2", "def f(): pass"))
    executor, said = connect(remote), r"worker far lacks rare, and the client has rare 1\.2"
    with pytest.raises(ModuleNotFoundError, match=said):
        run(executor, lambda: __import__("rare"))
    with pytest.raises(harrier.Error, match=said):
        run(executor, load("rare").f)


def test_a_failure_to_unpickle_has_both_versions(remote, connect, project):
    write(project, distribution("drifts", "2.0", "class New: pass"))
    write(remote.path, distribution("drifts", "1.0", "class Old(Exception): pass"))

    def old(raises):
        made = importlib.import_module("drifts").Old()
        if raises:
            raise made
        return made, bytes(raises is None and 1 << 20)

    executor = connect(remote)
    for call in (id, load("drifts").New()), (old, False), (old, None), (old, True):
        with pytest.raises(harrier.Error, match=r"has drifts 1\.0, and .* has 2\.0"):
            run(executor, *call)
