"""nginx, as a file server with directory indexes, or as a reverse proxy."""

from tests.support.servers.program import ServerProgram

_CONFIG = """
daemon off;
master_process off;
pid {home}/pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {home}/temp;
    proxy_temp_path {home}/temp;
    fastcgi_temp_path {home}/temp;
    uwsgi_temp_path {home}/temp;
    scgi_temp_path {home}/temp;
    server {{
        listen {address};
        root {folder};
        {directives}
    }}
}}
"""


class Nginx(ServerProgram):
    """`directives` go in its server block."""

    program, scheme = "nginx", "http"

    def __init__(self, directives="autoindex on;"):
        super().__init__()
        self.directives = directives

    @classmethod
    def in_front_of(cls, app_url, directives=""):
        """It speaks HTTP/1.0 to the app, so it cannot tell the app's death from the reply's end."""
        proxy = f"proxy_http_version 1.0; location / {{ proxy_pass {app_url}; }}"
        return cls(f"{proxy} {directives}")

    def arguments(self):
        (self.home / "nginx.conf").write_text(_CONFIG.format(**vars(self)))
        return ["-e", "stderr", "-p", self.home, "-c", self.home / "nginx.conf"]
