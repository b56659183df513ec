"""The packages that the check needs beside torch, transformers, peft and pytest: gathering and unpacking them."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".gpu-wheels"
_TARGET = "target.txt"  # in the folder: the version of Python that its wheels are for

WITH_DEPENDENCIES = ["fastapi", "filelock", "openai", "pydantic", "uvicorn"]
# These would bring torch, NumPy, or what the check never imports, such as TensorBoard's server.
WITHOUT_DEPENDENCIES = [
    *("bitsandbytes", "py3langid", "scipy", "tabulate"),
    *("einops", "hjson", "msgpack", "py-cpuinfo"),  # DeepSpeed's
    *("tensorboard", "absl-py", "protobuf"),
    *("webdataset", "braceexpand"),
    *("statsmodels", "pandas", "python-dateutil", "six"),  # for an audit's intervals
]
BUILT_HERE = ["deepspeed"]  # it is published as source alone
# What is taken out of the wheels, to save room.
_LEFT_OUT = ["bitsandbytes/libbitsandbytes_*", "scipy/*/tests/*", "tensorboard/webfiles.zip", "pandas/tests/*"]
_LEFT_OUT += ["scipy/io/*", "statsmodels/*/tests/*"]
_UNUSED_STATSMODELS = ("datasets", "discrete", "genmod", "graphics", "nonparametric", "regression", "sandbox", "tsa")
_LEFT_OUT += [f"statsmodels/{package}/*" for package in _UNUSED_STATSMODELS]
_GLIBC_MINORS = range(17, 29)  # pip matches each exactly; torch's own wheel needs 2.28


def gather(python: str, cuda: str, machine: str) -> None:
    """Replaces the folder, once all have been fetched."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    pinned = ["--constraint", str(ROOT / "constraints.txt")]
    platforms = [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in _GLIBC_MINORS)]
    target = ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={each}" for each in platforms)]
    libraries = [f"bitsandbytes/libbitsandbytes_{name}.so" for name in ("cpu", f"cuda{cuda.replace('.', '')}")]
    with tempfile.TemporaryDirectory() as fetched:
        download = [*pip, "download", *pinned, *target, "--dest", fetched]
        subprocess.run([*download, *WITH_DEPENDENCIES], check=True)
        subprocess.run([*download, "--no-deps", *WITHOUT_DEPENDENCIES], check=True)
        subprocess.run([*pip, "wheel", *pinned, "--no-deps", "--wheel-dir", fetched, *BUILT_HERE], check=True)
        with zipfile.ZipFile(next(Path(fetched).glob("bitsandbytes-*.whl"))) as bitsandbytes:
            if missing := set(libraries) - set(bitsandbytes.namelist()):
                raise ValueError(f"bitsandbytes has no {missing.pop()}. Give --cuda the node's torch.version.cuda.")
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        for wheel in Path(fetched).glob("*.whl"):
            copy_trimmed(wheel, FOLDER / wheel.name, kept=libraries)
    (FOLDER / _TARGET).write_text(python)


def copy_trimmed(wheel: Path, copy: Path, kept: Sequence[str]) -> None:
    def is_kept(name: str) -> bool:
        return name in kept or not any(fnmatch(name, pattern) for pattern in _LEFT_OUT)

    with zipfile.ZipFile(wheel) as source:
        if all(map(is_kept, source.namelist())):
            shutil.copyfile(wheel, copy)
            return
        with zipfile.ZipFile(copy, "w") as target:
            for member in source.infolist():
                if not is_kept(member.filename):
                    continue
                content = source.read(member)
                if member.filename.endswith(".dist-info/RECORD"):
                    lines = content.decode().splitlines(keepends=True)
                    content = "".join(line for line in lines if is_kept(line.partition(",")[0])).encode()
                target.writestr(member, content)


def target_python() -> str | None:
    """None if no wheels have been gathered."""
    return (FOLDER / _TARGET).read_text() if (FOLDER / _TARGET).exists() else None


def unpacked(parent: Path) -> Path:
    """A folder for PYTHONPATH, which is reused while the wheels are the same. The node's own Python is not changed."""
    wheels = sorted(FOLDER.glob("*.whl"))
    digest = hashlib.sha256(b"".join(wheel.read_bytes() for wheel in wheels)).hexdigest()
    site = parent / f"site-{digest[:12]}"
    if not site.exists():
        parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=parent))
        for wheel in wheels:
            shutil.unpack_archive(wheel, staging, "zip")
        staging.rename(site)
    return site
