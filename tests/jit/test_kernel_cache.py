import errno
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

import numba
import pytest
from user_classes import ALL_BELIEFS

import infodirected as ids
from infodirected.jit import numba_internals
from infodirected.jit.kernel_cache import KernelCache, announce_compilation

RATIO_PROGRAM = "import infodirected as ids; print(ids.minimize_ratio([1, 2], [0, 1]).ratio)"
USER_CLASS_PROGRAM = """
from typing import NamedTuple
import infodirected as ids

@ids.compiled
class FirstAction(NamedTuple):
    def choose(self, belief, turn, rng, probabilities):
        probabilities[0] = 1.0

ids.simulate(ids.Gaussian([0, 0], 1, noise_variance=1.0), FirstAction(), 1, 1)
"""


def increment(value):
    return value + 1


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def run_new_dispatcher():
    """Call `increment` as a new process would, and return whether it came from the cache."""
    dispatcher = numba_internals.create_dispatcher(increment, KernelCache(), True, False)
    assert dispatcher(1) == 2
    return bool(dispatcher.stats.cache_hits)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:10],
        lambda content: content[: len(content) // 2],
        lambda content: content[:100] + bytes(1000) + content[1100:],
        lambda content: bytes(len(content)),
    ],
    ids=["empty", "truncated_checksum", "truncated", "partly_zeroed", "zeroed"],
)
def test_corrupt_entry_is_compiled_again_and_replaced(cache_root, corrupt):
    assert not run_new_dispatcher()
    (path,) = cache_root.glob("*/*")
    path.write_bytes(corrupt(path.read_bytes()))
    assert not run_new_dispatcher()
    assert run_new_dispatcher()


def test_full_disk_leaves_no_file_and_no_error(cache_root, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert not run_new_dispatcher()
    assert not list(cache_root.glob("*/*"))


def test_deleting_cache_directory_in_use_is_harmless(cache_root):
    dispatcher = numba_internals.create_dispatcher(increment, KernelCache(), True, False)
    shutil.rmtree(*cache_root.iterdir())
    assert dispatcher(1) == 2


def test_user_classes_never_enter_cache(monkeypatch):
    def run_new_classes():
        @ids.compiled
        class UserBelief(NamedTuple):
            def update(self, arm, outcome):
                pass

            def draw(self, rng, count):
                return rng.random((count, 2))

        @ids.compiled
        class UserPolicy(NamedTuple):
            def choose(self, belief, turn, rng, probabilities):
                probabilities[0] = 1.0

        ids.Agent(UserBelief(), UserPolicy(), seed=0).act()
        ids.simulate(ALL_BELIEFS["gaussian"], UserPolicy(), 2, 1, record=True)

    # The first run loads the library's kernels, so any later access is for the new classes.
    run_new_classes()
    keys = []
    monkeypatch.setattr(KernelCache, "read", lambda _, key: keys.append(key))
    monkeypatch.setattr(KernelCache, "write", lambda _, key, content: keys.append(key))
    run_new_classes()
    assert keys == []


def read_terminal_output(program, **variables):
    """Run `program` with a pseudoterminal as its stderr, and return what it wrote there."""
    controller, terminal = pty.openpty()
    command = [sys.executable, "-c", program]
    with os.fdopen(controller, "rb", buffering=0) as reader:
        with os.fdopen(terminal, "wb") as writer:
            subprocess.run(command, stderr=writer, env=os.environ | variables, check=True)
        with suppress(OSError):  # Linux raises EIO once the output is exhausted
            return reader.read(4096).decode()
    return ""


def test_terminal_is_told_once_and_only_on_cache_miss(tmp_path):
    output = read_terminal_output(RATIO_PROGRAM, NUMBA_CACHE_DIR=str(tmp_path))
    assert output.startswith("infodirected: compiling kernels")
    assert output.count("\n") == 1
    assert read_terminal_output(RATIO_PROGRAM, NUMBA_CACHE_DIR=str(tmp_path)) == ""


def test_terminal_is_told_about_user_classes():
    assert read_terminal_output(USER_CLASS_PROGRAM).count("compiling your @compiled classes") == 1


def test_pipe_is_not_told(cache_root, capsys):
    announce_compilation.cache_clear()
    assert not run_new_dispatcher()
    assert capsys.readouterr() == ("", "")


def test_read_only_cache_is_read(cache_root, monkeypatch):
    assert not run_new_dispatcher()
    open_descriptor = os.open

    def open_read_only(path, flags, *arguments, **keywords):  # permissions do not restrict root
        if flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(errno.EROFS, "Read-only file system")
        return open_descriptor(path, flags, *arguments, **keywords)

    monkeypatch.setattr(os, "open", open_read_only)
    assert run_new_dispatcher()
