"""Finding and running llama.cpp's converter and quantizer, which users install themselves."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from edu_dist.common.console import say
from edu_dist.common.errors import UserError, suggest

SOURCE_VARIABLE = "LLAMA_CPP"
_CONVERTER, _QUANTIZER = "convert_hf_to_gguf.py", "llama-quantize"
_CONVERTERS_TYPES = ("Q8_0", "F16", "BF16", "F32")  # the others take the quantizer
_LISTED_TYPE = re.compile(r"^ *\d+ +or +(\w+) *:", re.MULTILINE)
_QUANTIZERS_CAUSE = re.compile(r"failed to quantize: (.*)")


@dataclass(frozen=True)
class Converter:
    script: Path
    quantization: str  # in llama.cpp's spelling, such as Q4_K_M
    quantizer: str | None  # if that type needs it

    @classmethod
    def find(cls, quantization: str) -> "Converter":
        """Raises if anything is missing, so call it before the slow work."""
        script = _find_script()
        if not find_spec("sentencepiece"):
            raise UserError("llama.cpp's converter needs a package that is missing: `pip install sentencepiece`.")
        return cls(script, quantization, None if quantization in _CONVERTERS_TYPES else _find_quantizer(quantization))

    def convert(self, folder: Path, name: str) -> Path:
        """The GGUF file of the model in `folder`, which is written beside that. `name` is what engines will show."""
        converted, quantized = folder.with_name("converted.gguf"), folder.with_name("quantized.gguf")
        stored_type = "auto" if self.quantizer else self.quantization.lower()  # `auto` is 16 bits
        say("Converting with llama.cpp.")
        options = [f"--outfile={converted}", f"--outtype={stored_type}", f"--model-name={name}"]
        _run([sys.executable, self.script, folder, *options], "llama.cpp's converter")
        if not self.quantizer:
            return converted
        say(f"Quantizing to {self.quantization}.")
        _run([self.quantizer, converted, quantized, self.quantization], _QUANTIZER)
        return quantized


def _find_script() -> Path:
    if source := os.environ.get(SOURCE_VARIABLE):
        script = Path(source).expanduser() / _CONVERTER
        if not script.is_file():
            raise UserError(f"{SOURCE_VARIABLE}={source} has no {_CONVERTER}. Set it to llama.cpp's source folder.")
        return script
    if on_path := shutil.which(_CONVERTER):
        return Path(on_path)
    raise UserError(
        "this needs llama.cpp's converter: `git clone --depth 1 https://github.com/ggml-org/llama.cpp && "
        f"pip install sentencepiece && export {SOURCE_VARIABLE}=$PWD/llama.cpp`."
    )


def _find_quantizer(quantization: str) -> str:
    source = os.environ.get(SOURCE_VARIABLE)
    built = source and shutil.which(Path(source).expanduser() / "build" / "bin" / _QUANTIZER)
    quantizer = built or shutil.which(_QUANTIZER)
    if not quantizer:
        raise UserError(
            f"--quantize {quantization} needs {_QUANTIZER} on PATH: `conda install -c conda-forge llama.cpp`, or "
            f"`brew install llama.cpp`. These types need none: {', '.join(_CONVERTERS_TYPES)}."
        )
    usage = subprocess.run([quantizer, "--help"], capture_output=True, text=True, errors="replace").stdout
    known = _LISTED_TYPE.findall(usage)
    if known and quantization not in known:
        hint = suggest(quantization, known) or f" It has {', '.join(known)}."
        raise UserError(f"--quantize {quantization}: {_QUANTIZER} has no such type.{hint}")
    return str(quantizer)


def _run(command: Sequence[str | Path], name: str) -> None:
    """Both programs print a line for each tensor, so only the cause of a failure is shown."""
    ended = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
    )
    if ended.returncode < 0:
        raise UserError(f"{name} was ended by signal {-ended.returncode}. Memory may have run out.")
    if ended.returncode:
        stated = _QUANTIZERS_CAUSE.search(ended.stdout)
        cause = stated[1] if stated else ended.stdout.strip().rpartition("\n")[2]
        raise UserError(f"{name} failed: {cause}")
