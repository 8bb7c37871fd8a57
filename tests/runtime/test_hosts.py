"""Training on awkward hosts. Each test sets one up for real, in a process of its own."""

import compileall
import os
import shutil
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest

import metacost_nb

pytestmark = [
    pytest.mark.compiled,
    pytest.mark.skipif(sys.platform != "linux", reason="the hosts are set up in Linux's ways"),
]

# MetaCost round a black box, so that relabelling is the one kernel.
PRELUDE = """
import os, sys, threading
import numpy as np
import metacost_nb as mc
from metacost_nb.runtime.jit import forced_tier, on_compile
forcing = forced_tier("compiled")
forcing.__enter__()

class Memory:
    def __init__(self, X, y):
        self.y = y
    def predict(self, X):
        return self.y

y = np.arange(30)
P = np.random.default_rng(0).dirichlet(np.ones(30), 30)
C = np.random.default_rng(1).uniform(1, 2, (30, 30)) * (1 - np.eye(30))

def train():
    model = mc.fit(y[:, None], y, C, learner=Memory, probabilities=P)
    assert (model.predict(y[:, None]) == (P @ C.T).argmin(axis=1)).all()
    assert "numba" in sys.modules

compiled = []
listening = on_compile(lambda: compiled.append(1))
listening.__enter__()
"""
# Root may write to read-only folders, until it gives up its capabilities.
UNPRIVILEGED = """
import ctypes
assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
try:
    os.mkdir(os.path.join(os.path.dirname(mc.__file__), "probe"))
    sys.exit("the install can be written to")
except PermissionError:
    pass
"""


class Host:
    """A fresh install of the package, with a home folder of its own."""

    def __init__(self, root):
        self.site, self.home = root / "site", root / "home"
        self.package = self.site / "metacost_nb"
        self.cache = self.package / "__pycache__" / "kernels"
        source = Path(metacost_nb.__file__).parent
        shutil.copytree(source, self.package, ignore=shutil.ignore_patterns("kernels"))
        self.home.mkdir()
        ours = ("NUMBA_", "XDG_", "PYTHONPATH")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env["HOME"] = str(self.home)

    def start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.site,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def compiles(self, script="train()"):
        """Run the script, and return how many kernels it compiled."""
        return int(output_of(self.start("-c", f"{PRELUDE}\n{script}\nprint(len(compiled))")))

    def lock(self):
        self.env["HOME"] = str(self.site / "nowhere")
        for path in self.site, *self.site.rglob("*"):
            path.chmod(0o555)

    def unlock(self):
        for path in self.site, *self.site.rglob("*"):
            path.chmod(0o755)


def output_of(process):
    try:
        output, errors = process.communicate(timeout=150)
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, "")
    return output


@pytest.fixture
def host(tmp_path):
    yield (host := Host(tmp_path))
    host.unlock()


@pytest.fixture(scope="module")
def first_runs(tmp_path_factory):
    """A host on which two processes made their first run at once, and what each compiled."""
    host = Host(tmp_path_factory.mktemp("first"))
    meet = """
import multiprocessing
both_missed = multiprocessing.get_context("fork").Barrier(2)
def first_run():
    with on_compile(lambda: both_missed.wait(100)):
        train()
runs = [multiprocessing.get_context("fork").Process(target=first_run) for _ in range(2)]
[run.start() for run in runs], [run.join() for run in runs]
assert [run.exitcode for run in runs] == [0, 0]
"""
    host.compiles(meet)
    return host


@pytest.fixture
def warm(host, first_runs):
    shutil.copytree(first_runs.cache, host.cache)
    return host


def test_concurrent_first_runs_leave_one_sound_entry(first_runs):
    assert [path.name.partition("-")[0] for path in first_runs.cache.iterdir()] == ["least_risk"]
    assert first_runs.compiles() == 0


def test_a_read_only_install_with_no_home_compiles_in_memory(host):
    host.lock()
    assert host.compiles(UNPRIVILEGED + "train()") == 1
    assert not host.cache.exists()


def test_a_read_only_install_reads_what_was_compiled_ahead(warm):
    warm.lock()
    assert warm.compiles(UNPRIVILEGED + "train()") == 0


def test_a_full_cache_is_left_clean_and_only_precompile_complains(host):
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
sys.dont_write_bytecode = True
train()
from metacost_nb import precompiling
precompiling._run_every_method = lambda: None
try:
    mc.precompile()
    sys.exit("precompile saved nothing, and did not say so")
except OSError as error:
    assert "File too large" in str(error), error
"""
    assert host.compiles(script) == 1
    assert not list(host.cache.iterdir())
    assert not list((host.home / ".cache" / "metacost_nb").iterdir())


def test_a_damaged_entry_is_compiled_again_and_replaced(warm):
    (entry,) = warm.cache.iterdir()
    content = bytearray(entry.read_bytes())
    content[content.index(b"ELF") + 200] ^= 0xFF  # in the machine code, where nothing else looks
    entry.write_bytes(content)
    assert warm.compiles() == 1
    assert warm.compiles() == 0


def test_another_abi_does_not_share_entries(warm):
    assert warm.compiles("sys.abiflags = 'td'; train()") == 1


def test_each_version_has_its_own_entries(host):
    script = "mc.__version__ = {!r}; train()"
    assert [host.compiles(script.format(version)) for version in ("1", "1", "2")] == [1, 0, 1]


def test_threads_compile_once_and_a_fork_meanwhile_or_after_can_train(host):
    script = """
import signal, warnings
from concurrent.futures import ThreadPoolExecutor
warnings.simplefilter("ignore", DeprecationWarning)  # of a fork among threads, which is the point

def train_in_child():
    if (child := os.fork()) == 0:
        signal.alarm(100)
        ThreadPoolExecutor(1).submit(train).result()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

is_compiling = threading.Event()
with on_compile(is_compiling.set), ThreadPoolExecutor(3) as pool:
    runs = [pool.submit(train) for _ in range(3)]
    assert is_compiling.wait(100)
    train_in_child()
    [run.result() for run in runs]
train_in_child()
assert len(compiled) == len(os.listdir("metacost_nb/__pycache__/kernels"))
compiled.clear()
"""
    assert host.compiles(script) == 0


def test_a_zip_without_sources_caches_in_the_home_folder(host, tmp_path):
    compileall.compile_dir(host.package, quiet=1, legacy=True)
    (host.site / "__main__.py").write_text(f"{PRELUDE}\ntrain()\nprint(len(compiled))")
    is_shipped = lambda path: path.suffix == ".pyc" or len(path.parts) == 1 or not path.suffix  # noqa: E731
    zipapp.create_archive(host.site, tmp_path / "app.pyz", filter=is_shipped)
    shutil.rmtree(host.package)
    assert [output_of(host.start(tmp_path / "app.pyz")) for _ in range(2)] == ["1\n", "0\n"]
    assert len(list((host.home / ".cache" / "metacost_nb").iterdir())) == 1
