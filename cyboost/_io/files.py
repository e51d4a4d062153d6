"""Bytes to and from a path or a file object. A file at a path is replaced all or nothing."""

import io
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeAlias
from uuid import uuid4

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def read_bytes(file: File) -> tuple[bytes, str]:
    """The content, and what to call the file in a message.

    It is read and not mapped: to touch a mapping of a file that has since shrunk ends the process.
    """
    if isinstance(file, str | os.PathLike):
        return Path(file).read_bytes(), str(Path(file))
    _check_binary(file, "read", "rb")
    name = getattr(file, "name", None)
    return bytes(file.read()), name if isinstance(name, str) and name else "The file"


def write_bytes(file: File, content: bytes) -> None:
    if not isinstance(file, str | os.PathLike):
        _check_binary(file, "write", "wb")
        n_written = file.write(content)
        while isinstance(file, io.RawIOBase) and n_written < len(content):  # it may take a part
            n_written += file.write(memoryview(content)[n_written:])
    elif (path := Path(file)).exists() and not path.is_file():
        path.write_bytes(content)  # a pipe or a device is there to be written to
    else:
        _replace(path, content)


def _check_binary(file: object, method: str, mode: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            f"Expected a path, or a binary file such as open(path, {mode!r}) gives, but got a "
            f"{type(file).__name__}."
        )


def _replace(path: Path, content: bytes) -> None:
    target = path.resolve()  # a link goes on pointing at the model
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_owner(target, draft)
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _copy_owner(source: Path, target: Path) -> None:
    """As far as this process may: anyone in the group can keep it, but only root the user."""
    if os.name == "posix":
        status = source.stat()
        for user, group in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(target, user, group)
