"""Recognising the errors that servers send with status 200, in place of a table or after it.

Each function names the kind of error and quotes nothing, since the text may hold personal data.
"""

import json
import re
from pathlib import Path

from ingest.core.markup import is_html
from ingest.core.model import Table
from ingest.formats.limits import TEXT_TAIL_BYTES
from ingest.formats.names import is_document, is_web_page

_LONGEST_MESSAGE = 300
_PHRASE = re.compile(
    r"(?i)\b(unauthori[sz]ed|forbidden|denied|not found|bad (request|gateway)|unavailable"
    r"|too many requests|rate limit|time-?out|timed out|error|erro|exception|failed|falha"
    r"|try again|tente novamente|maintenance|manuten\w+|indispon\w+|negado"
    r"|n\w+o (autorizado|encontrado)"
    r"|(invalid|expired) (token|key|api)|token (expired|expirado|inv\w+))\b"
)
_BINARY_NAME = re.compile(r"(?i)\.(dbc|dbf|zip|7z|xls[xmb]?|ods|parquet)\Z")
_XML_ERROR = re.compile(
    r"(?is)\s*(<[?!][^>]*>\s*)*(<(\w+:)?(envelope|body)\b[^>]*>\s*)*"
    r"<(\w+:)?\w*(errors?|erros?|fault|exception)(report|response)?[\s>]"
)
_NOTICE = re.compile(
    r"(?i)^\s*(HTTP )?[45]\d\d +[a-z]{3}"
    r"|\b(log ?in|sign in|captcha|expir(ed|ada|ou)|bloquead[oa]|blocked|fora do ar|aguarde)\b"
)
_HEADING = re.compile(r"(?is)<(?:title|h[12])\b[^<>]*>([^<]*)")
_SEPARATOR = re.compile(r"[,;\t|]")

_OUTCOME_KEYS = {"success", "ok", "sucesso"}
_ERROR_KEYS = {"error", "errors", "erro", "erros", "exception", "fault"}
_MESSAGE_KEYS = {"message", "msg", "mensagem", "detail", "title", "reason", "errormessage"}
_CONTEXT_KEY = re.compile(
    r"(status|error)?(code|type)|status|codigo|timestamp|path|instance|(request|trace)id|help"
    r"|documentationurl"
)

# A trace may begin in the middle of a cut row. Where a cell could say the same, the pattern
# takes the whole line.
_TRACES = {
    "a PHP error": r"^(<br ?/?>)?(PHP |<b>)?((Catchable |Recoverable )?[Ff]atal error|Parse error"
    r"|Warning|Notice|Deprecated)(</b>)?: .*(on line (<b>)?\d+(</b>)?(<br ?/?>)?|\.php:\d+)$"
    r"|^ +thrown in .* on line .*\d.*$|class='xdebug-error",
    "a Python traceback": r'Traceback \(most recent call last\):$|^  File ".*", line \d+, in \S+$',
    "a stack trace": r"^[ \t]+at (async |new )?[\w.$<>/`\[\]]+ ?\(.*\)"
    r"( in .*:line \d+| ~?\[.*\])?$|^[ \t]+at \S+:\d+:\d+$|\.rb:\d+:in [`'].*'( \(\w+\))?$"
    r"|^goroutine \d+ \[.*\]:$",
    "a database's error": r"^Msg \d+, Level \d+, State \d+, .*Line \d+$",
    "an HTML page": r"^(<!(?i:doctype html)|<(?i:html|head|body)\b)[^,;\t|]*$|</(?i:html)>\s*\Z",
}
_PHP_WITHIN_A_ROW = re.compile(r"(Fatal|Parse) error: .* in \S+\.php on line \d+$")
_LAST_LINE = re.compile(
    r"(ERROR|ERRO|FATAL): {2}|ORA-\d{5}: |SQLSTATE\[\w+\]|ERROR \d{4} \(\w+\)"
    r"|Code: \d+\. DB::Exception"
    r"|([a-z]\w*\.)+\w+(Exception|Error)(: |$)|(PHP )?Fatal error: [^,;\t|]*$"
)


def tail_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - TEXT_TAIL_BYTES, 0))
        return stream.read()


def speaks_of_error(tail: bytes) -> bool:
    """Whether it is a few words, or XML, naming an error. Too loose for what may be a table."""
    text = _decoded(tail).strip()
    longest = TEXT_TAIL_BYTES // 2 if text.startswith("<?xml") else _LONGEST_MESSAGE
    if len(tail) > longest or "\0" in text or text.startswith(("{", "[")) or is_html(tail):
        return False
    return bool(_PHRASE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))  # As in AccessDenied.


def is_notice(line: str) -> bool:
    """Whether a line of a web page tells of an error, or asks to sign in."""
    return speaks_of_error(line.encode()) or bool(
        _NOTICE.search(line) and len(line) < _LONGEST_MESSAGE
    )


def is_error_reply(name: str, head: bytes) -> bool:
    """Whether a file that holds no table is a server's error, and no document to pass over."""
    text = _decoded(head)
    if is_document(name) or is_web_page(name):
        return False
    if is_html(text):
        headings = [*_HEADING.findall(text), " ".join(re.sub("<[^<>]*>", " ", text).split())]
        return any(is_notice(one) or re.fullmatch(r"\s*[45]\d\d\s*", one) for one in headings)
    if text.lstrip().startswith("{"):
        return _is_json_error(text)
    return bool(_XML_ERROR.match(text)) if text.lstrip().startswith("<") else speaks_of_error(head)


def error_as_table(name: str, tail: bytes, table: Table) -> str | None:
    """What shows that the text which became `table` is an error, in words that follow its name."""
    if error := error_in(tail):
        return error
    lines = [line for line in _decoded(tail).splitlines() if line.strip()]
    is_prose = len(tail) < _LONGEST_MESSAGE and all(re.search("[a-z]", line) for line in lines)
    if is_prose and len(table.columns) == 1 and lines and " " in lines[0] and _is_phrase(lines[0]):
        return "is an error message, not a table."
    if table.rows > 1:
        return None
    if len(lines) == 2 and _is_error_row(table, lines[1]):
        return "is an error message, not a table."
    # Web systems export tab-separated text as .xls.
    if _BINARY_NAME.search(name) and b"\t" not in tail:
        return "is a short text, not the kind of file that its name says."
    if len(table.columns) == 1 and not table.rows and b"\n" not in tail:
        return "has no rows, and at most one column."
    return None


def error_in(tail: bytes) -> str | None:
    """What is wrong with the text that has this end, in words that follow its name."""
    if kind := message_in(tail):
        return f"is {kind}, not a table."
    if kind := trace_in(tail):
        return f"ends in {kind}, so its rows may be cut short."
    return None


def message_in(tail: bytes) -> str | None:
    """What kind of error message the whole text is, if it is one."""
    if len(tail) >= TEXT_TAIL_BYTES:
        return None
    text = _decoded(tail).strip()
    if _is_json_error(text):
        return "a JSON error message"
    if text.startswith("version https://git-lfs.github.com/spec/"):
        return "a Git LFS pointer"
    return "an error message" if "\n" not in text and _is_phrase(text) else None


def trace_in(tail: bytes) -> str | None:
    """What kind of error the text ends in, if any."""
    text = _decoded(tail)
    for kind, pattern in _TRACES.items():
        # An odd number of quotes after it puts it inside a cell, as in a table of logs.
        found = re.finditer(pattern, text, re.MULTILINE)
        if any(text.count('"', match.start()) % 2 == 0 for match in found):
            return kind
    rows, _, last = text.rstrip().rpartition("\n")
    if not _SEPARATOR.search(rows):
        return None  # In a table of one column, any line is a row.
    separators = _SEPARATOR.findall(last)
    is_row = separators and separators == _SEPARATOR.findall(rows.rpartition("\n")[2])
    if _PHP_WITHIN_A_ROW.search(last) and not _PHRASE.search(rows):
        return "a PHP error"
    is_appended_json = "{" not in rows and _is_json_error(last[max(last.find("{"), 0) :])
    if is_appended_json or (_is_last_words(last) and not is_row):
        return "an error message"
    return None


def _decoded(tail: bytes) -> str:
    return tail.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\ufffd", "_")


def _is_phrase(line: str) -> bool:
    return (
        len(line) <= _LONGEST_MESSAGE
        and not line.startswith(("{", "["))
        and not _SEPARATOR.search(line.replace(", ", " "))
        and bool(_PHRASE.search(line))
    )


def _is_error_row(table: Table, line: str) -> bool:
    """Some APIs write their errors in the format that was asked for."""
    names = {re.sub(r"[_-]", "", column.name.lower()) for column in table.columns}
    context = names - _ERROR_KEYS - _MESSAGE_KEYS
    is_error = bool(names & _ERROR_KEYS or _PHRASE.search(line)) and " " in line
    return is_error and context < names and all(map(_CONTEXT_KEY.fullmatch, context))


def _is_last_words(line: str) -> bool:
    """Stricter than `_is_phrase`: a table's footnote may well speak of errors."""
    if _LAST_LINE.match(line):
        return line.count('"') % 2 == 0
    is_status = re.match(r"(?i)(\d{3} )?(internal server|bad gate|gateway|service un|erro)", line)
    return bool(is_status) and _is_phrase(line) and not re.match(r"(?i)erro\w* (padr|amos)", line)


def _is_json_error(text: str) -> bool:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return False
    match document:
        case [{"message": [{"key": _}, *_], **rest}] if not rest:  # The World Bank's.
            return True
        case [{"erro": str(said), **rest} | {"error": str(said), **rest}] if not rest:
            return " " in said
    if not isinstance(document, dict):
        return False
    fields = {re.sub(r"[_-]", "", key.lower()): value for key, value in document.items()}
    if any(fields.get(key) is False for key in _OUTCOME_KEYS):
        return True
    others = {key: value for key, value in fields.items() if key not in _ERROR_KEYS}
    if any(isinstance(value, list) and value for value in others.values()):
        return False  # It has records.
    errors = [fields.get(key) for key in _ERROR_KEYS]
    if any(error is True or (error and isinstance(error, str | list | dict)) for error in errors):
        return True
    if str(fields.get("status")).lower() in ("error", "erro", "fail", "failed"):
        return True
    filled = {key: value for key, value in others.items() if value}
    if len(filled) == 1 and filled.keys() <= {"code", "status", "statuscode", "note"}:
        [value] = map(str, filled.values())
        if re.fullmatch(r"[45]\d\d", value) or _PHRASE.search(value):
            return True
    context = others.keys() - _MESSAGE_KEYS
    return len(context) < len(others) and all(map(_CONTEXT_KEY.fullmatch, context))
