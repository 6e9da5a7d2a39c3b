"""PostgreSQL's errors as ours. They are classed by SQLSTATE, as their text is in any language."""

import ctypes
import re
import textwrap
from importlib.metadata import files
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector

from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]

from ingest.core.errors import IngestError, PermanentError, TransientError, UsageError
from ingest.delivery.errors import coded

# Connection, read-only, rollback, resources, busy object, lock, shutdown, and input/output.
_MAY_PASS = ("08", "25", "40", "53", "55006", "55P03", "57", "58")
_DEPENDED_ON = "A column must change. Drop what depends on it, push, and create that again."
_TOO_WIDE = "PostgreSQL takes 1,600 columns, and 8 kB in a row. Choose fewer with --columns."
_REMEDIES = {
    "0A000": _DEPENDED_ON,
    "2BP01": _DEPENDED_ON,
    "3F000": "Create the schema, or name another in --table.",
    "42501": "The user must own the table, and may need CREATE and access to _ingest_pushes.",
    "54000": _TOO_WIDE,
    "54011": _TOO_WIDE,
}
_LOGIN_SECONDS = 15
_ONLY_SQLSTATE = 3  # libpq's PQERRORS_SQLSTATE


def explain(error: dbapi.Error, target: str, holders: str) -> IngestError:
    """An error with no SQLSTATE is a lost connection."""
    state, cause = error.sqlstate or "08006", _cause(error)
    if state == "55P03" and holders:
        cause = f"it waited too long for a lock, held by {holders}"
    return refusal(target, state, cause)


def refusal(target: str, state: str, cause: str) -> IngestError:
    error: IngestError
    if state.startswith(_MAY_PASS):
        error = TransientError(f"{target} did not take the push: {cause}. Push again.")
    else:
        remedy = _REMEDIES.get(state, "Correct that, and push again.")
        error = PermanentError(f"{target} refused the push: {cause}. No row was changed. {remedy}")
    return coded(error, f"postgres-{state}")


def explain_login(error: dbapi.Error, url: str, target: str) -> IngestError:
    state = _login_state(url)
    if state.startswith(_MAY_PASS):
        return refusal(target, state, _cause(error))
    message = f"Cannot log in to {target}: {_cause(error)}."
    remedy = "Check the URL, and PGPASSWORD or ~/.pgpass."
    return coded(UsageError(f"{message} {remedy}"), f"postgres-{state}")


def _login_state(url: str) -> str:
    """ADBC gives no SQLSTATE for a failed login, so psycopg's libpq tries the same login.

    libpq tells the code only if it is asked before it connects, for which psycopg has no call.
    """
    from psycopg import pq

    bundled = next(one for one in files("psycopg-binary") or () if one.name.startswith("libpq"))
    libpq = ctypes.CDLL(str(bundled.locate()))
    answer = libpq.PQping(url.encode())  # psycopg's own `ping` would stop every other thread.
    if answer != pq.Ping.OK:
        return "22023" if answer == pq.Ping.NO_ATTEMPT else "08001"  # A bad parameter; no server.
    login = pq.PGconn.connect_start(url.encode())
    try:
        libpq.PQsetErrorVerbosity(ctypes.c_void_p(login.pgconn_ptr), _ONLY_SQLSTATE)
        step: int = pq.PollingStatus.WRITING
        while login.status not in (pq.ConnStatus.OK, pq.ConnStatus.BAD):
            with DefaultSelector() as selector:
                is_reading = step == pq.PollingStatus.READING
                selector.register(login.socket, EVENT_READ if is_reading else EVENT_WRITE)
                if not selector.select(_LOGIN_SECONDS):
                    break
            step = login.connect_poll()
        if login.needs_password:
            return "28P01"
        found = re.search(rb":  ([0-9A-Z]{5})$", login.error_message, re.MULTILINE)
        return found[1].decode() if found else "08001"
    finally:
        login.finish()


def _cause(error: dbapi.Error) -> str:
    """Less the statement, and any detail that may quote a row."""
    ends = "LINE|CONTEXT|Query was" + ("" if error.sqlstate in ("0A000", "2BP01") else "|DETAIL")
    cause = re.split(rf"\n(?:{ends})", str(error))[0]
    # The server's own words follow its severity, such as "ERROR:  ".
    cause = re.sub(r"(?s)^.*?\b[^\W\d_a-z]+:  |^.*?\[libpq\]", "", cause)
    return textwrap.shorten(cause, 400).rstrip(".?")
