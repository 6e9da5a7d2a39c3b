"""Apache and Python's own server, for their directory indexes."""

from tests.support.servers.program import ServerProgram

_MODULES = ("mpm_event", "authz_core", "dir", "autoindex")
_CONFIG = """
ServerName 127.0.0.1
Listen {address}
PidFile {home}/pid
ErrorLog /dev/stderr
User nobody
Group nogroup
DocumentRoot {folder}
Options Indexes FollowSymLinks
IndexOptions {index_options}
"""


class Apache(ServerProgram):
    program, scheme = "apache2", "http"

    def __init__(self, index_options="FancyIndexing HTMLTable IconsAreLinks Charset=UTF-8"):
        super().__init__()
        self.index_options = index_options

    def arguments(self):
        modules = "".join(
            f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n"
            for name in _MODULES
        )
        (self.home / "apache.conf").write_text(modules + _CONFIG.format(**vars(self)))
        return ["-X", "-d", self.home, "-f", self.home / "apache.conf"]


class PythonServer(ServerProgram):
    program, scheme = "python3", "http"

    def arguments(self):
        return ["-m", "http.server", "-b", "127.0.0.1", "-d", self.folder, self.port]
