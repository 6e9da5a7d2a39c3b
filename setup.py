"""Builds the C core as one extension for every CPython from 3.11. The rest is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup

CORE = Path("ingest/formats/core")

setup(
    ext_modules=[
        Extension(
            "ingest.formats._core",
            sources=sorted(map(str, CORE.glob("*.c"))),
            depends=sorted(map(str, CORE.glob("*.h"))),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=["-std=c11", "-O3", "-fvisibility=hidden"],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
