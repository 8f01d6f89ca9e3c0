import errno
import os
import uuid
from functools import partial
from pathlib import Path

import pytest

from infodirected_experiments.backends.result_cache import create_result_cache

CORRUPTIONS = {
    "empty": lambda entry: b"",
    "truncated": lambda entry: entry[:-5],
    "zeroed": lambda entry: entry[:-12] + bytes(8) + entry[-4:],
}


def generate_token(*arguments):
    return uuid.uuid4().hex


def get_token(cache):
    return cache.get_or_compute(generate_token, (), {})


def raise_disk_full(*arguments, **options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_entry_is_recomputed_and_replaced(corruption, tmp_path):
    cache = create_result_cache(str(tmp_path), {}, True)
    original = get_token(cache)
    (path,) = cache.directory.iterdir()
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    recomputed = get_token(cache)
    assert uuid.UUID(recomputed).hex != original
    assert get_token(cache) == recomputed


@pytest.mark.parametrize(("owner", "operation"), [(os, "fsync"), (Path, "mkdir")])
def test_full_disk_disables_caching(owner, operation, tmp_path, monkeypatch):
    monkeypatch.setattr(owner, operation, raise_disk_full)
    cache = create_result_cache(str(tmp_path / "cache"), {}, True)
    assert get_token(cache) != get_token(cache)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_cache_under_regular_file_is_rejected(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="cache must be a writable directory"):
        create_result_cache(str(tmp_path / "file" / "cache"), {}, True)


def test_key_of_partial_depends_on_its_contents_but_not_on_reading_its_attributes(tmp_path):
    cache = create_result_cache(str(tmp_path), {}, reuse=True)
    sampler = partial(round, 1.5)
    token = cache.get_or_compute(generate_token, (sampler,), {})
    assert vars(sampler) == {}  # `simulate` reads it too
    assert cache.get_or_compute(generate_token, (sampler,), {}) == token
    sampler.scale = 2
    for other in sampler, partial(round, 2.5), partial(round, 1.5, ndigits=1):
        assert cache.get_or_compute(generate_token, (other,), {}) != token
