"""The packages, and the C core as one extension for every CPython from 3.11.

The machine's own compiler builds the core. Where there is none, and always on Windows, pip fetches
Zig for the build. Zig also builds the wheel of any platform that WHEEL_PLATFORM names.
"""

import os
import platform
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

CORE = Path("ingest/formats/core")
HEADER = Path("_build/Python.h")
FLAGS = ["-std=c11", "-O3", "-fwrapv", "-fvisibility=hidden"]
ZIG_TARGETS = {
    "manylinux_2_28_x86_64": "x86_64-linux-gnu.2.28",
    "manylinux_2_28_aarch64": "aarch64-linux-gnu.2.28",
    "macosx_12_0_x86_64": "x86_64-macos.12.0",
    "macosx_12_0_arm64": "aarch64-macos.12.0",
    "win_amd64": "x86_64-windows-gnu",
}
WHEEL_PLATFORM = os.environ.get("WHEEL_PLATFORM")


def has_compiler() -> bool:
    """It is tried, since a Mac has a `cc` that only offers to install one."""
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    if sys.platform == "win32" or not compiler:
        return False
    command = [*compiler.split(), "-fsyntax-only", "-I", sysconfig.get_path("include"), "-xc", "-"]
    try:
        done = subprocess.run(command, input=b"#include <Python.h>", capture_output=True)
    except OSError:
        return False
    return done.returncode == 0


def zig_target() -> str:
    if WHEEL_PLATFORM:
        return ZIG_TARGETS[WHEEL_PLATFORM]
    if sys.platform == "win32":
        # Python's own, not the machine's: Windows on Arm runs the Python for x86-64 too.
        if sysconfig.get_platform() != "win-amd64":
            sys.exit("On Windows, Ingest needs the 64-bit Python for x86-64 (also called AMD64).")
        return ZIG_TARGETS["win_amd64"]
    processor = platform.machine().replace("arm64", "aarch64")
    if sys.platform == "darwin":
        return f"{processor}-macos.12.0"
    return f"{processor}-linux-{'gnu.2.28' if platform.libc_ver()[0] == 'glibc' else 'musl'}"


class BuildWithZig(build_ext):
    def get_ext_filename(self, name: str) -> str:
        return name.replace(".", os.sep) + (".pyd" if "windows" in zig_target() else ".abi3.so")

    def build_extension(self, extension: Extension) -> None:
        target, output = zig_target(), Path(self.get_ext_fullpath(extension.name))
        output.parent.mkdir(parents=True, exist_ok=True)
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        linking = self._python_dll() if "windows" in target else ["-fPIC"]
        if "macos" in target:
            linking += ["-undefined", "dynamic_lookup"]
        # Linking leaves other files beside its output, which do not belong in a wheel.
        built = Path(self.build_temp, output.name)
        options = [*FLAGS, "-target", target, "-shared", "-s", "-I", HEADER.parent, "-o", built]
        self._zig("cc", *options, *extension.sources, *linking)
        self.copy_file(str(built), str(output))

    def _python_dll(self) -> list[str]:
        names = re.findall(r"(?m)^PY_API [^(;]*?(\w+)[(;]", HEADER.read_text())
        listing = Path(self.build_temp, "python3.def")
        listing.write_text("\n".join(["LIBRARY python3.dll", "EXPORTS", *names]))
        library = listing.with_suffix(".lib")
        self._zig("dlltool", "-m", "i386:x86-64", "-d", listing, "-l", library)
        return [str(library)]

    def _zig(self, *arguments: object) -> None:
        subprocess.run([sys.executable, "-m", "ziglang", *map(str, arguments)], check=True)


needs_zig = bool(WHEEL_PLATFORM) or not has_compiler()

setup(
    # `tasks/` installs as `ingest.tasks`, so it cannot shadow a web app's own tasks.py. The link
    # `ingest/tasks` is only for tools that read the checkout.
    packages=[
        *find_packages(include=["ingest", "ingest.*"], exclude=["ingest.tasks"]),
        "ingest.tasks",
    ],
    package_dir={"ingest": "ingest", "ingest.tasks": "tasks"},
    ext_modules=[
        Extension(
            "ingest.formats._core",
            sources=sorted(path.as_posix() for path in CORE.glob("*.c")),
            depends=sorted(path.as_posix() for path in CORE.glob("*.h")),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=FLAGS,
            py_limited_api=True,
        )
    ],
    setup_requires=["ziglang>=0.17,<0.18"] if needs_zig else [],
    cmdclass={"build_ext": BuildWithZig} if needs_zig else {},
    options={"bdist_wheel": {"py_limited_api": "cp311", "plat_name": WHEEL_PLATFORM}},
)
