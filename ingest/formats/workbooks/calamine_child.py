"""The process in which calamine runs. It is run as a script, and imports nothing of Ingest.

calamine loads a sheet whole, with every empty cell and a copy of a shared text for each use, so a
tiny file can ask for any amount of memory. Here that ends only this process.

Requests and replies are pickles, on standard input and output. The first reply names the sheets,
and says which are hidden. Each request is a sheet's name, and a file in which to write its rows.
"""

import os
import pickle
import sys
import threading
import time
from typing import Any

OUT_OF_MEMORY = 3
_BLOCK_CELLS = 1 << 14


def _reply(kind: str, value: object) -> None:
    pickle.dump((kind, value), sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _write_rows(sheet: Any, path: str, max_bytes: int) -> None:
    """In blocks of (number, cells), without the rows that are blank."""
    with open(path, "wb") as file:  # noqa: PTH123 (pathlib is slow to import)
        block = []
        for number, row in enumerate(sheet.iter_rows() if sheet.width else (), 1):
            if any(type(cell) is not str or cell.strip() for cell in row):
                block.append((number, row))
            if len(block) * len(row) >= _BLOCK_CELLS:
                pickle.dump(block, file)
                block = []
                if file.tell() > max_bytes:
                    raise MemoryError
        pickle.dump(block, file)
        if file.tell() > max_bytes:
            raise MemoryError


def _serve(path: str, memory: int) -> None:
    import python_calamine as calamine

    book = calamine.CalamineWorkbook.from_path(path)
    worksheet = calamine.SheetTypeEnum.WorkSheet
    sheets = [one for one in book.sheets_metadata if one.typ == worksheet]
    _reply("done", {one.name: one.visible != calamine.SheetVisibleEnum.Visible for one in sheets})
    while True:
        name, output = pickle.load(sys.stdin.buffer)
        sheet = book.get_sheet_by_name(name)
        _write_rows(sheet, output, memory // 4)  # The parent holds up to four copies of a row.
        _reply("done", ((sheet.start or (0, 0))[1], sheet.width, sheet.merged_cell_ranges or []))
        del sheet


if sys.platform == "win32":
    import ctypes

    def _limit_memory(most: int) -> bool:
        return False

    def _peak_bytes() -> int:
        counters, process = (ctypes.c_size_t * 9)(), ctypes.c_void_p(-1)
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(process, counters, ctypes.sizeof(counters))
        return int(counters[1])  # PeakWorkingSetSize

else:
    import resource

    def _limit_memory(most: int) -> bool:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
        except (ValueError, OSError):  # macOS refuses.
            return False
        return True

    def _peak_bytes() -> int:
        unit = 1 if sys.platform == "darwin" else 1024
        return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _exit_past(most: int) -> None:
    while _peak_bytes() <= most:
        time.sleep(0.01)
    os._exit(OUT_OF_MEMORY)


def main(libraries: str, path: str, memory: int) -> None:
    sys.path.append(libraries)
    if not _limit_memory(memory):
        threading.Thread(target=_exit_past, args=[_peak_bytes() + memory], daemon=True).start()
    try:
        _serve(path, memory)
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except BaseException as error:  # noqa: BLE001 (a panic in Rust is no Exception)
        _reply("system" if getattr(error, "errno", None) else type(error).__name__, str(error))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
