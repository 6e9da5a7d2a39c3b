"""The calls to Windows that Python lacks. `system` says what each is for."""

import _winapi
import ctypes
import errno
import msvcrt
import os
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)

_SHARE_ALL = 7
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_LOCK_AT_ONCE, _LOCK_EXCLUSIVE = 1, 2
_LOCK_VIOLATION = 33
_TICKS_BEFORE_1970 = 116_444_736_000_000_000


class _Overlapped(ctypes.Structure):
    _fields_ = (("status", c_size_t * 2), ("offset", c_uint64), ("event", c_void_p))


def opener(path: str | os.PathLike[str], flags: int) -> int:
    access = 0 if flags & os.O_WRONLY else _winapi.GENERIC_READ
    if flags & (os.O_WRONLY | os.O_RDWR):
        access |= _winapi.GENERIC_WRITE
    how = (
        _CREATE_NEW if flags & os.O_EXCL else _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
    )
    handle = _create_file(os.fspath(path), access, _SHARE_ALL, None, how, 0, None)
    if handle == c_void_p(-1).value:
        error = ctypes.WinError(ctypes.get_last_error())
        if isinstance(error, PermissionError) and os.path.isdir(path):  # noqa: PTH112
            error = IsADirectoryError(errno.EISDIR, "Is a directory")
        error.filename = os.fspath(path)
        raise error
    descriptor = msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)
    if flags & os.O_TRUNC:
        os.ftruncate(descriptor, 0)
    return descriptor


def lock(descriptor: int, *, wait: bool = True, shared: bool = False) -> None:
    flags = (0 if wait else _LOCK_AT_ONCE) | (0 if shared else _LOCK_EXCLUSIVE)
    if not _kernel.LockFileEx(_handle(descriptor), flags, 0, 1, 0, byref(_far_byte())):
        if (code := ctypes.get_last_error()) == _LOCK_VIOLATION:
            raise BlockingIOError(errno.EAGAIN, "Another process has locked the file")
        raise ctypes.WinError(code)


def unlock(descriptor: int) -> None:
    _kernel.UnlockFileEx(_handle(descriptor), 0, 1, 0, byref(_far_byte()))


def set_time(descriptor: int, nanoseconds: int) -> None:
    """Set through the writer's own handle, the time stays when that is closed."""
    ticks = c_uint64(nanoseconds // 100 + _TICKS_BEFORE_1970)
    if not _kernel.SetFileTime(_handle(descriptor), None, byref(ticks), byref(ticks)):
        raise ctypes.WinError(ctypes.get_last_error())


def _handle(descriptor: int) -> c_void_p:
    return c_void_p(msvcrt.get_osfhandle(descriptor))


def _far_byte() -> _Overlapped:
    """Nobody else may read what is locked, so the lock is on a byte that no file reaches."""
    return _Overlapped(offset=1 << 62)


# That of `_winapi` garbles accented names before Python 3.12.
_create_file = _kernel.CreateFileW
_create_file.restype = c_void_p
_create_file.argtypes = (
    ctypes.c_wchar_p,
    ctypes.c_uint32,
    ctypes.c_uint32,
    c_void_p,
    ctypes.c_uint32,
    ctypes.c_uint32,
    c_void_p,
)
