"""A checksummed safetensors file with a JSON document in it, as bytes."""

import json
import zlib
from typing import Any

import numpy as np
import safetensors.numpy

from cyboost._format.state import FORMAT, check_format
from cyboost._io.document import Tensors

# The one entry of the metadata: safetensors would write several in an order that varies.
_STAMP = "cyboost"
_DOCUMENT = "document"
_START = b'{"__metadata__":{"cyboost"'  # of the header, which follows 8 bytes that give its length
_UNREADABLE = (ValueError, TypeError, AttributeError, LookupError, RecursionError)


def checksum(tensors: Tensors) -> int:
    """CRC-32 of each tensor's name, dtype, shape and little-endian bytes, in the order of names."""
    crc = 0
    for name in sorted(tensors):
        tensor = np.asarray(tensors[name], tensors[name].dtype.newbyteorder("<"))
        crc = zlib.crc32(json.dumps([name, tensor.dtype.name, tensor.shape]).encode(), crc)
        crc = zlib.crc32(tensor.ravel().data, crc)
    return crc


def pack(document: Any, tensors: Tensors) -> bytes:
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    tensors = {**tensors, _DOCUMENT: np.frombuffer(text.encode(), np.uint8)}
    stamp = json.dumps({"format": FORMAT, "crc32": checksum(tensors)})
    return safetensors.numpy.save(tensors, {_STAMP: stamp})


def unpack(content: bytes, name: str) -> tuple[int, bytes, Tensors]:
    """The format, the document's text and the other tensors, if they are as they were written."""
    try:
        tensors = safetensors.numpy.load(content)
        stamp = (_header(content).get("__metadata__") or {}).get(_STAMP)
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in safetensors is no Exception, and has no public name
        raise ValueError(f"{name} {_diagnose(content, error)}") from None
    if stamp is None:
        raise ValueError(f"{name} is a safetensors file, but not a cyboost model.")
    try:
        fields = json.loads(stamp)
        version, crc = fields["format"], fields.get("crc32")
    except _UNREADABLE:
        raise ValueError(f"{name} is damaged: its format and checksum cannot be read.") from None
    check_format(version, name)
    if crc != checksum(tensors) or _DOCUMENT not in tensors:
        raise ValueError(f"{name} is damaged: its content does not match its checksum.")
    return version, tensors.pop(_DOCUMENT).tobytes(), tensors


def _header_end(content: bytes) -> int:
    return 8 + int.from_bytes(content[:8], "little")


def _header(content: bytes) -> Any:
    return json.loads(content[8 : _header_end(content)])


def _diagnose(content: bytes, error: BaseException) -> str:
    """Why safetensors could not read the file."""
    if not _START.startswith(content[8 : 8 + len(_START)]):
        return (
            "is not a cyboost model file, or its beginning is damaged. If it is a pickle, open it "
            "with pickle or joblib."
        )
    if not content:
        return "is truncated: there is nothing to read. A file object may need seek(0) first."
    needed = _header_end(content)
    try:
        if needed <= len(content):
            entries = _header(content).values()
            needed += max(entry.get("data_offsets", [0, 0])[1] for entry in entries)
    except _UNREADABLE:
        return f"is damaged: {error}."
    if len(content) < needed:
        return f"is truncated: it has {len(content):,} bytes, and needs at least {needed:,}."
    return f"is damaged: {error}."
