"""microsocks and tinyproxy. Each wants a login, which `setting` has."""

from tests.support.servers.program import ServerProgram

PASSWORD = "hunter2-secret"


class _Proxy(ServerProgram):
    def setting(self, password=PASSWORD):
        return f"{self.scheme}://ana:{password}@{self.address}"


class Microsocks(_Proxy):
    program, scheme = "microsocks", "socks5h"

    def arguments(self):
        return ["-i", "127.0.0.1", "-p", self.port, "-u", "ana", "-P", PASSWORD]


class Tinyproxy(_Proxy):
    program, scheme = "tinyproxy", "http"

    def __init__(self, *lines):
        super().__init__()
        self.lines = [f"Port {self.port}", "Listen 127.0.0.1", f"BasicAuth ana {PASSWORD}", *lines]

    def arguments(self):
        (self.home / "proxy.conf").write_text("\n".join([*self.lines, "MaxClients 100\n"]))
        return ["-d", "-c", self.home / "proxy.conf"]
