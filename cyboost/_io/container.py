"""A checksummed safetensors file with a JSON document in it, written all or nothing."""

import json
import os
import shutil
import zlib
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from cyboost._format.state import FORMAT, check_format
from cyboost._io.document import Tensors

# The one entry of the metadata: safetensors would write several in an order that varies.
_STAMP = "cyboost"
_DOCUMENT = "document"
_START = b'{"__metadata__":{"cyboost"'  # of the header, which follows 8 bytes that give its length


def checksum(tensors: Tensors) -> int:
    """CRC-32 of each tensor's name, dtype, shape and little-endian bytes, in the order of names."""
    crc = 0
    for name in sorted(tensors):
        tensor = np.asarray(tensors[name], tensors[name].dtype.newbyteorder("<"))
        crc = zlib.crc32(json.dumps([name, tensor.dtype.name, tensor.shape]).encode(), crc)
        crc = zlib.crc32(tensor.ravel().data, crc)
    return crc


def write_file(path: Path, document: Any, tensors: Tensors) -> None:
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    tensors = {**tensors, _DOCUMENT: np.frombuffer(text.encode(), np.uint8)}
    stamp = json.dumps({"format": FORMAT, "crc32": checksum(tensors)})
    _replace(path, safetensors.numpy.save(tensors, {_STAMP: stamp}))


def _replace(path: Path, content: bytes) -> None:
    target = path.resolve()  # a link goes on pointing at the model
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: Path) -> tuple[bytes, Tensors]:
    """The document's text and the other tensors, if they are as they were written."""
    with path.open("rb") as file:
        beginning = file.read(8 + len(_START))
    try:
        with safe_open(path, framework="np") as content:
            stamp = (content.metadata() or {}).get(_STAMP)
            names = content.keys() if stamp else []
            tensors = {name: content.get_tensor(name) for name in names}
    except (SafetensorError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(f"{path} {_diagnose(path, beginning, error)}") from None
    if stamp is None:
        raise ValueError(f"{path} is a safetensors file, but not a cyboost model.")
    try:
        fields = json.loads(stamp)
        version, crc = fields["format"], fields.get("crc32")
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ValueError(f"{path} is damaged: its format and checksum cannot be read.") from None
    check_format(version, str(path))
    if crc != checksum(tensors) or _DOCUMENT not in tensors:
        raise ValueError(f"{path} is damaged: its content does not match its checksum.")
    return tensors.pop(_DOCUMENT).tobytes(), tensors


def _diagnose(path: Path, beginning: bytes, error: Exception) -> str:
    """Why safetensors could not read the file."""
    if not _START.startswith(beginning[8:]):
        return (
            "is not a cyboost model file, or its beginning is damaged. If it is a pickle, open it "
            "with pickle or joblib."
        )
    size, needed = path.stat().st_size, 8 + int.from_bytes(beginning[:8], "little")
    try:
        if needed <= size:
            with path.open("rb") as file:
                header = json.loads(file.read(needed)[8:])
            needed += max(entry.get("data_offsets", [0, 0])[1] for entry in header.values())
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        return f"is damaged: {error}."
    if size < needed:
        return f"is truncated: it has {size:,} bytes, and needs at least {needed:,}."
    return f"is damaged: {error}."
