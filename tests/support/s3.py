"""A real S3 server, MinIO, on a free loopback port."""

import os

import requests

from moodwire.monitor.counts.conda import install_program
from support.servers import TOOLS, Server, free_port


class S3(Server):
    """It has one bucket, `posts`. `env` is what a client needs, so that none looks for other credentials."""

    def __init__(self, folder):
        port, secret = free_port(), "made-up-secret"
        program = install_program("minio-server", "*", TOOLS.resolve()).with_name("minio")
        settings = ["MINIO_ROOT_USER=moodwire", f"MINIO_ROOT_PASSWORD={secret}", "MINIO_UPDATE=off"]
        command = ["env", *settings, "MINIO_BROWSER=off", f"HOME={folder}", program, "server", "data"]
        super().__init__(folder, [*command, "--address", f"127.0.0.1:{port}"], port)
        (self.folder / "data" / "posts").mkdir(parents=True)
        self.url = f"http://127.0.0.1:{port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "moodwire",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def answers(self):
        return requests.get(f"{self.url}/minio/health/cluster", timeout=5).ok
