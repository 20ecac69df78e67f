"""Runs what docker-compose.yml names as plain processes, with only addresses, paths and intervals changed."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import requests
import yaml

from support.commands import Commands
from support.servers import JAVA, ROOT, TOOLS, Prometheus, Server, free_port


@cache
def services(*profiles):
    """As Compose itself reads them, with no .env and none of the caller's variables."""
    flags = [f"--profile={profile}" for profile in profiles]
    program = TOOLS / "docker-compose/bin/docker-compose"
    command = [program, "--env-file", os.devnull, *flags, "config", "--format=json"]
    done = subprocess.run(command, cwd=ROOT, env={"HOME": str(TOOLS)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


class ComposePrometheus(Prometheus):
    def __init__(self, folder, flags):
        port = free_port()
        Server.__init__(self, folder, ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"], port)
        self.url = f"http://127.0.0.1:{port}"

    def get(self, path, **parameters):
        reply = requests.get(f"{self.url}/api/v1/{path}", parameters, timeout=30)
        assert reply.ok, (parameters, reply.text)
        return reply.json()["data"]


class Container:
    """One instance of a service. Its mounts are folders under `folder`, and its ports are free ones."""

    def __init__(self, name, folder, addresses):
        self.service = services("*")[name]
        self.changes = dict(addresses)
        for volume in self.service.get("volumes", ()):
            if volume["type"] == "bind":
                place = folder / os.path.relpath(volume["source"], ROOT)
                if not place.exists():
                    shutil.copytree(volume["source"], place, ignore=shutil.ignore_patterns("secrets"))
            else:
                place = folder / "volumes" / volume["source"]
                place.mkdir(parents=True, exist_ok=True)
            self.changes[volume["target"]] = str(place)

    def local(self, text):
        longest_first = "|".join(map(re.escape, sorted(self.changes, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)(?:{longest_first})(?!\w)", lambda found: self.changes[found[0]], text)

    @property
    def command(self):
        parts = (self.service["entrypoint"] or []) + self.service["command"]
        return [self.local(part) for part in parts]

    @property
    def environment(self):
        given = self.service["environment"].items()
        return {name: self.local(value) for name, value in given if value is not None}

    def edit_yaml(self, path, change):
        file = Path(self.local(path))
        document = yaml.safe_load(file.read_text())
        change(document)
        file.write_text(yaml.safe_dump(document))

    def is_healthy(self):
        _, *check = map(self.local, self.service["healthcheck"]["test"])
        check[0] = sys.executable if check[0] == "python" else check[0]
        return subprocess.run(check, capture_output=True).returncode == 0


class Stack(ExitStack):
    """Starts services one by one, and stops them all when its `with` ends."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.started, self.processes = folder, [], {}
        self.ports = {port: str(free_port()) for port in ("6379", "9092", "19092", "19093", "9093")}
        self.commands = Commands(folder)

    def container(self, name, changes=()):
        named = {
            f"{host}:{port}": f"127.0.0.1:{self.ports[port]}"
            for host, port in (("kafka", "19092"), ("redis", "6379"), ("alertmanager", "9093"))
        }
        return Container(name, self.folder, {"0.0.0.0": "127.0.0.1"} | named | self.ports | dict(changes))

    def start_kafka(self):
        """By the class with which Kafka's image turns its variables into properties and formats its disk."""
        kafka, folder = self.container("kafka"), self.folder / "kafka"
        for name in ("default", "mounted", "final"):
            (folder / name).mkdir(parents=True)
        for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
            (folder / "default" / name).write_text(
                "Configuration: {Loggers: {Root: {level: INFO}, Logger: []}}" if name.endswith("yaml") else ""
            )
        flags = [f"--{name}-configs-dir={name}" for name in ("default", "mounted", "final")]
        setup = [*JAVA, "kafka.docker.KafkaDockerWrapper", "setup", *flags]
        subprocess.run(setup, cwd=folder, env={"PATH": os.environ["PATH"]} | kafka.environment, check=True)
        self._serve(
            kafka, Server(folder, [*JAVA, "kafka.Kafka", "final/server.properties"], self.ports["19092"])
        )

    def start_redis(self):
        redis, port = self.container("redis"), self.ports["6379"]
        self._serve(
            redis,
            Server(self.folder / "redis", [*redis.command, "--bind", "127.0.0.1", "--port", port], port),
        )

    def start_moodwire(self, name, **dot_env):
        """Of `dot_env`, the service gets the variables that it passes on."""
        container = self.container(name, {port: str(free_port()) for port in ("8000", "9464")})
        passed_on = {key: value for key, value in dot_env.items() if key in container.service["environment"]}
        running = self.commands.start(*container.command, env=container.environment | passed_on)
        self.callback(running.close)
        self.started.append(container)
        self.processes.setdefault(name, []).append((container, running))

    def start_alertmanager(self, stand_in_url):
        """With the receivers that the docs show, all sending to `stand_in_url`."""
        alertmanager, port = self.container("alertmanager"), self.ports["9093"]
        manual = (ROOT / "docs/deployment.md").read_text(encoding="utf-8")
        (shown,) = re.findall(r"```yaml\n(receivers:.*?)```", manual, re.DOTALL)
        (receiver,) = yaml.safe_load(alertmanager.local(shown))["receivers"]
        receiver["webhook_configs"][0]["url"] = f"{stand_in_url}/webhook"
        slack_file = Path(receiver["slack_configs"][0]["api_url_file"])
        slack_file.parent.mkdir()
        slack_file.write_text(f"{stand_in_url}/slack\n")
        telegram = receiver["telegram_configs"][0]
        del telegram["bot_token_file"]  # It came in Alertmanager 0.26, and Debian 12 has 0.25.
        telegram |= {"bot_token": "-telegram", "api_url": stand_in_url}

        def change(config):
            config["receivers"] = [receiver]
            config["route"] |= {"group_wait": "0s", "group_interval": "1s"}

        alertmanager.edit_yaml("/etc/alertmanager/alertmanager.yml", change)
        command = ["prometheus-alertmanager", *alertmanager.command, f"--web.listen-address=127.0.0.1:{port}"]
        self._serve(alertmanager, Server(self.folder / "alertmanager", command, port))

    def start_prometheus(self):
        """Each name that it would look up in DNS stands for the processes started under that name."""
        prometheus = self.container("prometheus")

        def change(config):
            config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
            (static,) = config["alerting"]["alertmanagers"][0]["static_configs"]
            static["targets"] = [prometheus.local(target) for target in static["targets"]]
            for job in config["scrape_configs"]:
                (lookup,) = job.pop("dns_sd_configs")
                found = [
                    container for name in lookup["names"] for container, _ in self.processes.get(name, ())
                ]
                job["static_configs"] = [{"targets": [c.local(f"127.0.0.1:{lookup['port']}") for c in found]}]

        prometheus.edit_yaml("/etc/prometheus/prometheus.yml", change)
        self.prometheus = ComposePrometheus(self.folder / "prometheus", prometheus.command)
        prometheus.changes["9090"] = str(self.prometheus.port)
        self._serve(prometheus, self.prometheus)

    def _serve(self, container, server):
        self.enter_context(server)
        self.started.append(container)
