"""Loading sheets through calamine, in a process whose memory is limited."""

import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from ingest.core.findings import Finding
from ingest.formats.base import ReadContext
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import check_merges, past_limit, workbook_memory
from ingest.formats.workbooks import calamine_child

# Rust aborts when it cannot allocate.
_ABORTED = 0xC0000409 if sys.platform == "win32" else -signal.SIGABRT
# On Windows, an environment's Python is a launcher, whose end does not prove that of its child.
_PYTHON = vars(sys)["_base_executable" if sys.platform == "win32" else "executable"]

# A row's number, as a spreadsheet shows it, and its cells.
NumberedRow = tuple[int, list[Any]]


class Merge(NamedTuple):
    """A range of merged cells. Rows count from 1 and columns from 0, with both ends included."""

    top: int
    left: int
    bottom: int
    right: int


class LoadedSheet(NamedTuple):
    """Its rows are in a temporary file. They start at the column `left`, counted from 0."""

    path: Path
    left: int
    width: int
    merges: Sequence[Merge]
    findings: Sequence[Finding] = ()

    def rows(self) -> Iterator[NumberedRow]:
        """Those that are not blank."""
        with self.path.open("rb") as file:
            while file.peek(1):
                for number, cells in pickle.load(file):
                    cells += [""] * (self.width - len(cells))
                    yield number, cells


class SheetLoader:
    def __init__(self, path: Path, kind: str, context: ReadContext) -> None:
        self._context = context
        self._memory = workbook_memory(min(context.budget.file_size, path.stat().st_size))
        # calamine goes by the ending, and not every disk has links.
        copy = shutil.copyfile(path, context.temporary_file(f".{kind}"))
        spec = find_spec("python_calamine")
        libraries = Path(str(spec and spec.origin)).parents[1]
        arguments = [calamine_child.__file__, libraries, copy, self._memory]
        self._child = context.cleanup.enter_context(
            subprocess.Popen(
                [_PYTHON, "-I", "-S", *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        )
        context.cleanup.callback(self._child.kill)
        # Whether each sheet is hidden, by its name.
        self.sheets: dict[str, bool] = self._reply()

    def load(self, name: str) -> LoadedSheet:
        path, requests = self._context.temporary_file(), cast(IO[bytes], self._child.stdin)
        pickle.dump((name, str(path)), requests)
        requests.flush()
        left, width, ranges = self._reply()
        self._context.budget.spend(path.stat().st_size)
        check_merges(len(ranges))
        merges = [Merge(start[0] + 1, start[1], end[0] + 1, end[1]) for start, end in ranges]
        return LoadedSheet(path, left, width, merges)

    def _reply(self) -> Any:
        try:
            kind, value = pickle.load(cast(IO[bytes], self._child.stdout))
        except (EOFError, pickle.UnpicklingError):
            if (status := self._child.wait()) in (calamine_child.OUT_OF_MEMORY, _ABORTED):
                raise self._too_large() from None
            raise OSError(f"the process that reads workbooks ended with status {status}") from None
        if kind == "system":  # such as a full disk, which is no fault of the file's
            raise OSError(value)
        if kind == "PasswordError":
            raise UnreadableError("the workbook is encrypted. Save it without a password.")
        if kind != "done" and "limit exceeded" in value:
            raise self._too_large()
        if kind != "done":
            raise DamagedError(f"the workbook cannot be read ({value})")
        return value

    def _too_large(self) -> UnreadableError:
        unit = "bytes for a file of this size. Save the sheet as CSV"
        return past_limit("the workbook's memory", self._memory, unit)
