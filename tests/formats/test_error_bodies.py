import pytest

from ingest.formats.error_bodies import message_in, trace_in


def csv(rows):
    return ("id,state,cpf\n" + "".join(f"{at},v{at},v{at}\n" for at in range(rows))).encode()


TRACES = [
    "<br />\n<b>Fatal error</b>:  Out of memory in <b>/a/b.php</b> on line <b>41</b><br />\n",
    "\nFatal error: Maximum execution time of 30 seconds exceeded in /srv/x.php on line 7\n",
    "PHP Fatal error:  Uncaught PDOException: gone, away in /srv/x.php:9\nStack trace:\n#0 {main}",
    "\r\nWarning: fputcsv(): bad stream in C:\\www\\x.php on line 3\r\n",
    "Fatal error: Allowed memory size exhausted",
    'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\nOSError: a, b, c\n',
    "java.sql.SQLException: closed\n\tat org.pg.Conn.check(Conn.java:12)\n\t... 40 more\n",
    "java.lang.OutOfMemoryError: Java heap space\n",
    "System.Exception: x\n   at App.Export.Run(Int32 a, String b) in C:\\a.cs:line 9\n",
    "Error: read ECONNRESET\n    at TCP.onRead (node:internal/stream:217:20)\n",
    "/app/export.rb:12:in `each': boom (RuntimeError)\n\tfrom /app/main.rb:3:in `<main>'\n",
    "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n",
    "<html>\n<head><title>502 Bad Gateway</title></head>\n</html>\n",
    "ORA-01555: snapshot too old\n",
    "ERROR:  canceling statement due to statement timeout\n",
    '{"error": "timeout", "code": 504}',
    "Internal Server Error",
    "Msg 1205, Level 13, State 51, Line 1\nTransaction was deadlocked\n",
    "Code: 241. DB::Exception: Memory limit exceeded\n",
]


@pytest.mark.parametrize("trace", TRACES)
def test_a_trace_after_the_rows_is_recognised(trace):
    assert trace_in(csv(20) + trace.encode())


@pytest.mark.parametrize("trace", [TRACES[0], TRACES[5], TRACES[6], TRACES[12], TRACES[15]])
def test_a_trace_that_begins_inside_a_row_is_recognised(trace):
    assert trace_in(csv(20)[:-4] + trace.encode())


def test_a_plain_php_error_within_a_row_is_told_from_the_last_cell_of_a_log():
    assert trace_in(csv(20)[:-4] + TRACES[1].strip().encode())
    assert trace_in(f"id,log\n1,{TRACES[1].strip()}\n2,{TRACES[1].strip()}\n".encode()) is None


@pytest.mark.parametrize("trace", TRACES)
def test_a_table_of_logs_may_hold_traces_in_its_cells(trace):
    cell = '"' + trace.replace('"', '""') + '"'
    assert trace_in(f"id,log\n1,{cell}\n2,{cell}\n".encode()) is None
    assert trace_in(f"log,id\n{cell},1\n{cell},2\n".encode()) is None


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n1;2\nFonte: Ministério da Saúde\n",
        "a;b\n1;2\nNota: dados sujeitos a erro de digitação\n",
        "a;b\n1;2\nErro padrão entre parênteses\n",
        "status\nok\nInternal Server Error\n",
        "message,year\nFatal error: x in a.php on line 3,2024\n",
        "code,count\nORA-01555: old,3\n",
        '{"id": 1, "error": "a"}\n{"id": 2, "error": "b"}\n',
    ],
)
def test_notes_and_rows_that_speak_of_errors_are_no_trace(text):
    assert trace_in(text.encode()) is None


@pytest.mark.parametrize(
    "body",
    [
        b"Unauthorized",
        b"403 Forbidden\r\n",
        "Serviço indisponível".encode("latin-1"),
        b'\xef\xbb\xbf{"success": false}',
        b'{\n  "error": {"code": 429, "message": "Slow down"}\n}',
        b'{"errors": [{"id": 1, "title": "No"}]}',
        b'{"detail": "Not authenticated"}',
        b'{"statusCode": 500, "message": "x"}',
        b'{"status": "error", "data": null}',
    ],
)
def test_a_body_that_is_an_error_message_is_recognised(body):
    assert message_in(body)


@pytest.mark.parametrize(
    "body",
    [
        b"id,error\n",
        b"error\n0.5\n",
        b'{"id": 1, "error": 0.5}',
        b'{"success": true, "error": null, "result": [{"a": 1}]}',
        b'{"message": "ok", "data": [{"a": 1}]}',
        b'[{"error": "typo"}]',
        b"[" * 5000,
    ],
)
def test_a_small_table_is_no_error_message(body):
    assert message_in(body) is None


@pytest.mark.parametrize(
    "body",
    [
        "status,message\nerror,Invalid API key\n",
        "codigo;mensagem\n401;Token inválido\n",
        "erro\nNenhum registro encontrado\n",
        '[{"erro": "Chave inválida"}]',
        '{"code": 500, "data": null}',
        '{"Note": "Our rate limit is 5 calls per minute."}',
        "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    ],
)
def test_an_error_in_the_form_of_a_table_is_a_doubt(convert, body):
    assert convert(body).doubts == ["error-body"]


@pytest.mark.parametrize("body", ["codigo;mensagem\n1;Bom dia\n", "uf,erro\nRR,0.5\n"])
def test_a_table_of_one_row_may_have_such_columns(convert, body):
    assert not convert(body).doubts
