"""Download wheels for a GPU machine that has no network but the usual scientific stack, in order of need.

    python -m perf.pack [--budget MIB] [--python 3.12]

They go to carry/wheels, in place of those there. This needs only pip.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

WHEELS = Path(__file__).parents[1] / "carry" / "wheels"
PLATFORMS = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in (17, 24, 26, 27, 28))]
MIB = 1 << 20


class Group(NamedTuple):
    """Packed whole or not at all."""

    name: str
    packages: str
    without: str  # what is lost
    needs: str | None = None  # an earlier group


GROUPS = [
    Group(
        "core",
        "loky msgspec platformdirs pycocotools simplejpeg xxhash zstandard "
        "inflect jaraco.functools more-itertools typeguard typing-extensions",
        "nothing runs",
    ),
    Group("nvJPEG", "nvidia-nvimgcodec-cu13 nvidia-nvjpeg", "the codecs have no baseline", "core"),
    Group(
        "DALI",
        "nvidia-dali-cuda130 nvidia-libnvcomp-cu13 astunparse gast libcst makefun nvtx optree wheel",
        "DALI is not measured",
        "nvJPEG",
    ),
    Group("models", "diffusers", "`perf/gpu models` doesn't run", "core"),
]


def download(packages, python, folder):
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    platforms = [f"--platform={platform}_x86_64" for platform in PLATFORMS]
    subprocess.run([*command, *platforms, "--python-version", python, "--dest", folder, *packages], check=True)


def pack(group, python, room):
    """Moves the group's wheels to WHEELS, or says why not."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            download(group.packages.split(), python, folder)
        except subprocess.CalledProcessError:
            return "pip couldn't download it"
        size = size_of(Path(folder))
        if size > room:
            return f"it takes {size / MIB:.1f} MiB, and {room / MIB:.1f} are left"
        shutil.copytree(folder, WHEELS, dirs_exist_ok=True)
    return None


def size_of(folder):
    return sum(wheel.stat().st_size for wheel in folder.glob("*.whl"))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--budget", type=float, default=44, help="MiB of wheels, at most  [default: 44]")
    parser.add_argument("--python", default="3.12", help="the other machine's version  [default: 3.12]")
    args = parser.parse_args(arguments)
    for wheel in WHEELS.glob("*.whl"):
        wheel.unlink()
    packed = []
    for group in GROUPS:
        if group.needs and group.needs not in packed:
            obstacle = f"it needs {group.needs}"
        else:
            obstacle = pack(group, args.python, args.budget * MIB - size_of(WHEELS))
        if obstacle:
            print(f"LEFT OUT {group.name}: {obstacle}. Without it, {group.without}.")
        else:
            packed.append(group.name)
            print(f"Packed {group.name}: {size_of(WHEELS) / MIB:.1f} of {args.budget:g} MiB used.")
    return 0 if "core" in packed else 1


if __name__ == "__main__":
    sys.exit(main())
