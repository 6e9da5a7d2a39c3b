"""Run by tests/install in each environment: `ingest up` must serve its dashboard and Flower."""

import re
import socket
import subprocess
import sys

import httpx

with socket.create_server(("127.0.0.1", 0)) as listener:
    port = listener.getsockname()[1]
command = [sys.executable, "-P", "-m", "ingest", "up", "--port", str(port)]
with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as up:
    try:
        printed = ""
        while "Broker  " not in printed and (line := up.stdout.readline()):
            printed += line
        addresses = re.findall(r"^(?:Dashboard and API|Flower) +(\S+)", printed, re.M)
        assert len(addresses) == 2, printed
        with httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=60) as client:
            for address in addresses:
                client.get(address).raise_for_status()
    finally:
        up.terminate()
        up.communicate()
