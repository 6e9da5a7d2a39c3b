"""rclone's WebDAV server."""

from tests.support.servers.program import ServerProgram


class RcloneDav(ServerProgram):
    program, scheme = "rclone", "http"

    def __init__(self, *options):
        super().__init__()
        self.options = options

    def arguments(self):
        serve = ["serve", "webdav", self.folder, "--addr", self.address, "--read-only"]
        return [*serve, "--config", "", "--dir-cache-time", "0s", *self.options]
