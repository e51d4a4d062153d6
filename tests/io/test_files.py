"""Where a model can be written to and read from."""

import gzip
import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import safetensors.numpy
from model_zoo import assert_identical, fitted

import cyboost as cb

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs owners and pipes")


@pytest.fixture
def model():
    return fitted("quantiles")[0]


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_a_file_object_is_used_from_its_position_and_left_open(model, opener, tmp_path):
    with opener(tmp_path / "file", "wb") as file:
        file.write(b"heading")
        cb.save(model, file)
        assert not file.closed
    with opener(tmp_path / "file", "rb") as file:
        file.read(7)
        assert_identical(cb.load(file), model)


def test_a_raw_stream_that_takes_a_little_at_a_time_gets_all(model):
    taken = io.BytesIO()

    class Slow(io.RawIOBase):
        def write(self, content):
            return taken.write(content[:999])

    cb.save(model, Slow())
    assert_identical(cb.load(io.BytesIO(taken.getvalue())), model)


@pytest.mark.parametrize("file", [io.StringIO(), None, b"content"])
def test_what_is_no_binary_file_is_refused(model, file):
    with pytest.raises(TypeError, match="binary file"):
        cb.save(model, file)
    with pytest.raises(TypeError, match="binary file"):
        cb.load(file)


def test_a_file_that_is_emptied_while_it_is_parsed_does_no_harm(model, tmp_path, monkeypatch):
    path, parse = tmp_path / "model", safetensors.numpy.load
    cb.save(model, path)
    monkeypatch.setattr(
        safetensors.numpy, "load", lambda data: path.write_bytes(b"") or parse(data)
    )
    assert_identical(cb.load(path), model)
    assert not path.stat().st_size


def test_a_panic_in_safetensors_is_a_value_error(model, tmp_path, monkeypatch):
    def panic(_):
        raise type("PanicException", (BaseException,), {})("out of range")

    cb.save(model, tmp_path / "model")
    monkeypatch.setattr(safetensors.numpy, "load", panic)
    with pytest.raises(ValueError, match="is damaged: out of range"):
        cb.load(tmp_path / "model")


@posix_only
def test_a_pipe_is_written_into(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(cb.load, pipe)
        cb.save(model, pipe)
        assert_identical(received.result(), model)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


@posix_only
def test_the_old_files_owner_is_kept(model, tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    path = Path(tmp_path, "model")
    path.touch(0o640)
    os.chown(path, 1234, 5678)
    cb.save(model, path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, 0o640)
