"""Writing safetensors files one tensor at a time.

The library's own writer needs every tensor in memory at once, which is what ZeRO exists to avoid. Reading is left to
the library.
"""

import json
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import torch
from torch import Tensor

from edu_dist.common.files import naming, replacing

DATA_CHECKSUM = "data_crc32"  # in a sealed file's metadata
Shapes = Mapping[str, Sequence[int]]
Forms = Mapping[str, Tensor]  # only their shapes and dtypes are read, so they may be on `meta`
_DTYPE_NAMES = {torch.float32: "F32", torch.bfloat16: "BF16", torch.float16: "F16"}
_SPARE_BYTES = 32  # in a sealed file's header


def write(path: Path, shapes: Shapes, tensors: Iterable[Tensor], metadata: Mapping[str, str]) -> int:
    """Atomically store fp32 tensors, given in the order of `shapes`. Returns the file's CRC-32."""
    forms = {name: torch.empty(tuple(shape), dtype=torch.float32, device="meta") for name, shape in shapes.items()}
    header = _header(forms, metadata)
    with replacing(path) as stream:
        stream.write(header)
        return _write_data(stream, forms, tensors, zlib.crc32(header))


def write_sealed(path: Path, forms: Forms, tensors: Iterable[Tensor], metadata: Mapping[str, str]) -> None:
    """The same in any dtypes, for a file that carries its own `data_checksum`."""
    with replacing(path) as stream:
        stream.write(_header(forms, {**metadata, DATA_CHECKSUM: f"{0:08x}"}, _SPARE_BYTES))
        crc = _write_data(stream, forms, tensors, 0)
        stream.seek(0)
        stream.write(_header(forms, {**metadata, DATA_CHECKSUM: f"{crc:08x}"}, _SPARE_BYTES))


def amend(path: Path, metadata: Mapping[str, str]) -> None:
    """Changes values of a sealed file's metadata in place. Only the header's last few bytes differ."""
    with naming(path), path.open("r+b") as stream:
        stored = stream.read(int.from_bytes(stream.read(8), "little"))
        header = json.loads(stored)
        header["__metadata__"] |= metadata
        amended = json.dumps(header).encode()
        assert len(amended) <= len(stored)
        stream.seek(8)
        stream.write(amended.ljust(len(stored)))
        stream.flush()
        os.fsync(stream.fileno())


def _header(forms: Forms, metadata: Mapping[str, str], spare: int = 0) -> bytes:
    """The metadata comes last, where amending it moves nothing else."""
    header: dict[str, object] = {}
    end = 0
    for name, form in forms.items():
        start = end
        end = end + form.nbytes
        header[name] = {"dtype": _DTYPE_NAMES[form.dtype], "shape": list(form.shape), "data_offsets": [start, end]}
    encoded = json.dumps(header | {"__metadata__": dict(metadata)}).encode() + b" " * spare
    encoded += b" " * (-len(encoded) % 8)
    return len(encoded).to_bytes(8, "little") + encoded


def _write_data(stream: BinaryIO, forms: Forms, tensors: Iterable[Tensor], crc: int) -> int:
    for form, tensor in zip(forms.values(), tensors, strict=True):
        data = _bytes(tensor.detach().to("cpu", form.dtype).reshape(form.shape))
        stream.write(data)
        crc = zlib.crc32(data, crc)
    return crc


def _bytes(tensor: Tensor) -> memoryview:
    return tensor.contiguous().reshape(-1).view(torch.uint8).numpy().data


def data_checksum(path: Path) -> str:
    """The CRC-32 of all that follows the header."""
    with path.open("rb") as stream:
        header_size = int.from_bytes(stream.read(8), "little")
    return f"{crc32(path, start=8 + header_size):08x}"


def checksum(tensor: Tensor, earlier: int = 0) -> int:
    """The CRC-32 of its bytes, on the host, after those of earlier tensors."""
    return zlib.crc32(_bytes(tensor), earlier)


def crc32(path: Path, start: int = 0) -> int:
    crc = 0
    with path.open("rb") as stream:
        stream.seek(start)
        while chunk := stream.read(1 << 22):
            crc = zlib.crc32(chunk, crc)
    return crc
