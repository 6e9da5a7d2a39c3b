"""An FTP origin on loopback that serves a folder and misbehaves on request."""

import io
import os
import posixpath
import socket
import stat
import time
from collections import defaultdict, deque
from contextlib import suppress

from tests.support.origins.base import Fault, Origin, Request, put, wait_for_hang_up

__all__ = ["FULL", "Fault", "FtpOrigin", "put"]

FULL = "530 The maximum number of clients has been reached."
_PATH_VERBS = {"CWD", "LIST", "MLSD", "SIZE", "MDTM", "RETR"}


def _dos_line(name, facts):
    size = f"{'':7}{'<DIR>':14}" if stat.S_ISDIR(facts.st_mode) else f"{facts.st_size:21}"
    return f"{time.strftime('%m-%d-%y  %I:%M%p', time.gmtime(facts.st_mtime))}{size} {name}"


def _unix_line(name, facts):
    recent = time.time() - facts.st_mtime < 180 * 86400
    when = time.strftime("%b %d %H:%M" if recent else "%b %d  %Y", time.gmtime(facts.st_mtime))
    return f"{stat.filemode(facts.st_mode)}   1 ftp      ftp  {facts.st_size:12} {when} {name}"


def _mlsd_line(name, facts):
    kind = "dir" if stat.S_ISDIR(facts.st_mode) else "file"
    return f"modify={_mdtm(facts)};size={facts.st_size};type={kind}; {name}"


def _mdtm(facts):
    return time.strftime("%Y%m%d%H%M%S", time.gmtime(facts.st_mtime))


class FtpOrigin(Origin):
    """`style` is "dos", "unix" or "mlsd". With "dos" it acts as IIS: no MLSD, paths in any case.

    `without` names verbs that it lacks. Faults apply to RETR, and to the listing of a folder:
    `script("/dir", Fault(body=lines))`. With `tls`, data must reuse the control's TLS session.
    """

    scheme = "ftp"

    def __init__(
        self,
        folder,
        *,
        style="dos",
        without=(),
        max_clients=None,
        ignore_rest=False,
        login=None,
        passive_host=None,
        **options,
    ):
        super().__init__(folder, **options)
        self.style = style
        self.without = {*without, *(() if style == "mlsd" else ["MLSD"])}
        self.max_clients = max_clients
        self.ignore_rest = ignore_rest
        self.login = login
        self.passive_host = passive_host or self.host
        self.refusals = defaultdict(deque)
        self.clients = set()

    def refuse(self, verb, *replies):
        """Answer the next uses of `verb` ("" is the greeting) so. 421 hangs up; None obeys."""
        self.refusals[verb].extend(replies)

    def admit(self, session):
        with self._lock:
            if self.max_clients is None or len(self.clients) < self.max_clients:
                self.clients.add(session)
            return session in self.clients

    def locate(self, path):
        found = self.folder / path.lstrip("/")
        if self.style != "dos" or found.exists():
            return found
        found = self.folder
        for part in path.strip("/").split("/"):
            names = found.iterdir() if found.is_dir() else ()
            found = next((p for p in names if p.name.lower() == part.lower()), found / part)
        return found

    def serve(self, connection):
        session = _Session(self, connection)
        try:
            session.run()
        finally:
            self.clients.discard(session)
            session.close()


class _Session:
    def __init__(self, origin, control):
        self.origin = origin
        self.control = control
        self.lines = control.makefile("rb")
        self.cwd = "/"
        self.user = self.listener = None
        self.offset = 0
        self.binary = False

    def close(self):
        for resource in filter(None, (self.lines, self.listener, self.control)):
            resource.close()

    def run(self):
        reply = self._refusal("") or "220 Microsoft FTP Service"
        while reply:
            self._say(reply)
            if reply.startswith(("221", "421")) or reply == FULL:
                return
            if reply.startswith("234"):
                self.lines.close()
                self.control = self.origin.tls.wrap_socket(self.control, server_side=True)
                self.lines = self.control.makefile("rb")
            line = os.fsdecode(self.lines.readline().rstrip(b"\r\n"))
            reply = line and self._obey(*line.partition(" ")[::2])

    def _say(self, reply):
        self.control.sendall(os.fsencode(reply) + b"\r\n")

    def _refusal(self, verb):
        with suppress(IndexError):
            return self.origin.refusals[verb].popleft()

    def _obey(self, verb, argument):
        if verb in _PATH_VERBS:
            argument = posixpath.normpath(posixpath.join(self.cwd, argument))
        self.origin.log.append(Request(verb, argument, {}))
        command = getattr(self, f"do_{verb.lower()}", None)
        if command is None or verb in self.origin.without:
            return "500 Command not understood."
        if verb in _PATH_VERBS and self not in self.origin.clients:
            return "530 Please login with USER and PASS."
        return self._refusal(verb) or command(argument)

    def do_auth(self, _):
        return "234 AUTH command ok." if self.origin.tls else "534 TLS is not set up."

    def do_pbsz(self, _):
        return "200 Command successful."

    do_prot = do_noop = do_opts = do_pbsz

    def do_user(self, name):
        self.user = name
        return "331 Password required."

    def do_pass(self, password):
        if self.origin.login not in (None, (self.user, password)):
            return "530 User cannot log in."
        return "230 User logged in." if self.origin.admit(self) else FULL

    def do_quit(self, _):
        return "221 Goodbye."

    def do_syst(self, _):
        return "215 Windows_NT" if self.origin.style == "dos" else "215 UNIX Type: L8"

    def do_feat(self, _):
        features = {"MDTM": "MDTM", "SIZE": "SIZE", "REST": "REST STREAM", "MLSD": "MLST size*;"}
        lines = [f" {text}" for verb, text in features.items() if verb not in self.origin.without]
        return "\r\n".join(["211-Extended features supported:", *lines, "211 END"])

    def do_type(self, kind):
        self.binary = kind == "I"
        return f"200 Type set to {kind}."

    def do_pwd(self, _):
        return f'257 "{self.cwd}" is current directory.'

    def do_cwd(self, path):
        if not self.origin.locate(path).is_dir():
            return "550 The system cannot find the file specified."
        self.cwd = path
        return "250 CWD command successful."

    def do_size(self, path):
        file = self.origin.locate(path)
        return f"213 {file.stat().st_size}" if file.is_file() and self.binary else "550 No size."

    def do_mdtm(self, path):
        file = self.origin.locate(path)
        return f"213 {_mdtm(file.stat())}" if file.is_file() else "550 No time."

    def do_rest(self, offset):
        self.offset = 0 if self.origin.ignore_rest else int(offset)
        return f"350 Restarting at {offset}."

    def do_pasv(self, _):
        numbers = [*self.origin.passive_host.split("."), *map(str, divmod(self._listen(), 256))]
        return f"227 Entering Passive Mode ({','.join(numbers)})."

    def do_epsv(self, _):
        return f"229 Entering Extended Passive Mode (|||{self._listen()}|)"

    def _listen(self):
        if self.listener:
            self.listener.close()
        self.listener = socket.create_server((self.origin.host, 0))
        self.listener.settimeout(30)
        return self.listener.getsockname()[1]

    def do_list(self, path):
        return self._list(path, _dos_line if self.origin.style == "dos" else _unix_line)

    def do_mlsd(self, path):
        return self._list(path, _mlsd_line)

    def _list(self, path, line):
        fault = self.origin.next_fault(path)
        found = self.origin.locate(path)
        if not found.exists():
            return "550 The system cannot find the file specified."
        files = sorted(found.iterdir()) if found.is_dir() else [found]
        text = "".join(f"{line(file.name, file.stat())}\r\n" for file in files)
        return self._transfer(io.BytesIO(os.fsencode(text)), fault)

    def do_retr(self, path):
        fault = self.origin.next_fault(path)
        file = self.origin.locate(path)
        offset, self.offset = self.offset, 0
        if not file.is_file():
            return "550 The system cannot find the file specified."
        with file.open("rb") as stream:
            stream.seek(offset)
            if self.binary:
                return self._transfer(stream, fault)
            return self._transfer(io.BytesIO(stream.read().replace(b"\n", b"\r\n")), fault)

    def _transfer(self, stream, fault):
        if fault.status:
            return f"{fault.status} Refused."
        data, _ = self.listener.accept()
        self._say("125 Data connection already open; Transfer starting.")
        if self.origin.tls:
            data = self.origin.tls.wrap_socket(data, server_side=True)
        with data:
            if self.origin.tls and not data.session_reused:
                return "522 The data connection must reuse the TLS session."
            content = stream if fault.body is None else io.BytesIO(fault.body)
            self.origin.send(content, data.sendall, fault)
            if fault.stall is not None:
                wait_for_hang_up(data)
        return fault.ending
