"""`mien serve` in its own process, on a free loopback port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from mien.data import EXAMPLES

TOKEN = "the-admin-token-of-the-tests"


class Server:
    def __init__(self, gallery, *options, token=TOKEN):
        self.command = [sys.executable, "-m", "mien", "serve", "--gallery", gallery, "--port", "0", *options]
        self.gallery, self.token = gallery, token

    def __enter__(self):
        self.log = tempfile.NamedTemporaryFile()
        environment = {**os.environ, "MIEN_TOKEN": self.token or ""}
        self.process = subprocess.Popen(self.command, stdout=self.log, stderr=self.log, env=environment)
        deadline = time.monotonic() + 120
        while not (found := re.search(r"Serving on (\S+)/", self.output)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.05)
        self.url = found[1]
        self.admin = self.client(self.token)
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.process.terminate()
        assert self.process.wait(30) == 0
        assert "Traceback" not in self.output, self.output

    @property
    def output(self):
        return Path(self.log.name).read_text()

    def client(self, token, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, **options)


def parts(*names):
    """Example scans as multipart files, with a depth image's intrinsics."""
    files = [("scan", (name, (EXAMPLES / name).read_bytes())) for name in names]
    cameras = [EXAMPLES / name.replace(".png", ".json") for name in names if name.endswith(".png")]
    return files + [("intrinsics", (camera.name, camera.read_bytes())) for camera in cameras[:1]]
