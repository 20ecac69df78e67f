"""Real servers on free loopback ports. One that is missing fails the test: `make test` installs them."""

import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import redis
import requests
from kafka import KafkaClient
from kafka.errors import NoBrokersAvailable

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=90, what="the condition"):
    """Returns the first true value. A refused connection or a failed assertion counts as "not yet"."""
    deadline_s = time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        with suppress(OSError, redis.RedisError, AssertionError):
            if value := condition():
                return value
        time.sleep(0.05)
    value = condition()
    assert value, f"{what} did not hold within {timeout_s} s"
    return value


class Server:
    """A process that can be stopped and started again on the same port and files. Use it with `with`."""

    def __init__(self, folder, command, port):
        self.folder, self.command, self.port = Path(folder), [str(part) for part in command], port
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as stream:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=stream, stderr=stream)
        wait_until(
            lambda: self.process.poll() is not None or self.answers(), what=f"{self.command[0]} starting"
        )
        assert self.process.poll() is None, log.read_text()[-3000:]

    def answers(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Redis(Server):
    def __init__(self, folder, *settings):
        port = free_port()
        super().__init__(
            folder, ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *settings], port
        )
        self.url = f"redis://127.0.0.1:{port}"
        self.client = self.database(0)

    def database(self, number):
        return redis.Redis("127.0.0.1", self.port, number, decode_responses=True, protocol=2, retry=None)

    def answers(self):
        return self.client.ping()


class Kafka(Server):
    """A single Apache Kafka node in KRaft mode. `settings` add to its properties or replace them."""

    def __init__(self, folder, more_listeners="", format_options=(), **settings):
        assert (TOOLS / "kafka").is_dir(), "Kafka's jars are missing: run `make test`"
        port, controller = free_port(), free_port()
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{TOOLS}/kafka/*"]
        super().__init__(folder, [*java, "kafka.Kafka", "server.properties"], port)
        self.address = f"127.0.0.1:{port}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller}{more_listeners}",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.backoff.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
        } | settings
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        formatting = ["format", "--standalone", "-t", "bW9vZHdpcmUtdGVzdHMtMQ", "-c", "server.properties"]
        subprocess.run(
            [*java, "kafka.tools.StorageTool", *formatting, *format_options],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )

    def answers(self):
        with suppress(NoBrokersAvailable), closing(KafkaClient(bootstrap_servers=self.address)):
            return True


class Prometheus(Server):
    def __init__(self, folder, config_file):
        port = free_port()
        flags = [
            f"--config.file={config_file}",
            "--storage.tsdb.path=data",
            "--storage.tsdb.retention.time=100y",
        ]
        super().__init__(folder, ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"], port)
        self.url = f"http://127.0.0.1:{port}"

    def answers(self):
        return requests.get(f"{self.url}/-/ready", timeout=5).ok

    def query(self, expression, **parameters):
        reply = requests.get(f"{self.url}/api/v1/query", {"query": expression, **parameters}, timeout=30)
        reply.raise_for_status()
        return reply.json()["data"]["result"]
