"""A second run over an unchanged directory index on nginx, beside `rclone copy` of it."""

import argparse
import asyncio
import os
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median_low

from benchmarks.nightly import measure, tabulate
from tests.support.fleet import INGEST
from tests.support.origins.base import put
from tests.support.servers.nginx import Nginx


def delayed(port, seconds):
    """The port of a proxy that holds each request back, as distance would."""

    async def pump(reader, writer, wait):
        with suppress(OSError):
            while data := await reader.read(65536):
                await asyncio.sleep(wait)
                writer.write(data)
        writer.close()

    async def join(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(client_reader, writer, seconds), pump(reader, client_writer, 0))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(join, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


def quiet(folder, options):
    log = folder / "access.log"
    with Nginx(f"autoindex on; access_log {log};") as server:
        for number in range(options.files):
            put(server.folder, f"pub/{number}.csv", b"number,cases\n%d,1\n" % number)
        for milliseconds in options.round_trip:
            port = delayed(server.port, milliseconds / 1000) if milliseconds else server.port
            url, out = f"http://127.0.0.1:{port}/pub/", folder / str(milliseconds)
            commands = {
                "Ingest": [*INGEST, "run", url, "--to", out / "lake", "--json"],
                "`rclone copy`": [
                    *("rclone", "copy", ":http:", out / "copy"),
                    *("--http-url", url, "--config", os.devnull),
                ],
            }
            if options.baseline:
                commands["The baseline"] = [*INGEST, "run", url, "--to", out / "old", "--json"]
            envs = {"The baseline": {"PYTHONPATH": str(options.baseline)}}
            runs, asked = defaultdict(list), {}
            for _ in range(1 + options.repeat):  # The first turn makes the copy.
                for tool, command in commands.items():
                    log.write_text("")
                    runs[tool].append(measure(command, envs.get(tool)))
                    asked[tool] = [line.split('"')[1] for line in log.read_text().splitlines()]
            for tool, requests in asked.items():
                seconds = median_low(run.seconds for run in runs[tool][1:])
                cpu = median_low(run.cpu for run in runs[tool][1:])
                downloads = sum(each.startswith("GET") and ".csv" in each for each in requests)
                yield (
                    f"{tool}, {options.files:,} unchanged files, {milliseconds} ms away",
                    f"{seconds:.2f} s, {cpu:.2f} s of CPU, {len(requests):,} requests,"
                    f" {downloads} downloads",
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--round-trip", type=int, nargs="+", default=[0, 20], metavar="MS")
    parser.add_argument("--repeat", type=int, default=3, help="its median is shown")
    parser.add_argument("--baseline", type=Path, help="a built checkout of another version")
    parser.set_defaults(only=None)
    tabulate({"quiet": quiet}, parser.parse_args())


if __name__ == "__main__":
    main()
