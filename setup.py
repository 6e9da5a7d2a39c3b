"""The packages, and the C core as one extension for every CPython from 3.11."""

from pathlib import Path

from setuptools import Extension, find_packages, setup

CORE = Path("ingest/formats/core")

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
            sources=sorted(map(str, CORE.glob("*.c"))),
            depends=sorted(map(str, CORE.glob("*.h"))),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=["-std=c11", "-O3", "-fvisibility=hidden"],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
