"""Real servers on free loopback ports. One that is missing fails the test: `make test` installs them."""

import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import redis
import requests
from kafka import KafkaClient
from kafka.errors import NoBrokersAvailable

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{TOOLS}/kafka/*"]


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
        self.launch()
        self.wait()

    def launch(self):
        with (self.folder / "server.log").open("ab") as stream:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=stream, stderr=stream)

    def wait(self):
        wait_until(
            lambda: self.process.poll() is not None or self.answers(), what=f"{self.command[0]} starting"
        )
        assert self.process.poll() is None, (self.folder / "server.log").read_text()[-3000:]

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
    """An Apache Kafka node in KRaft mode. `settings` add to its properties or replace them.

    It stands alone, unless `voters` gives the controller port of each node by its id.
    """

    def __init__(self, folder, more_listeners="", format_options=(), *, node=1, voters=None, **settings):
        assert (TOOLS / "kafka").is_dir(), "Kafka's jars are missing: run `make test`"
        port, voters = free_port(), voters or {node: free_port()}
        controller = voters[node]
        super().__init__(folder, [*JAVA, "kafka.Kafka", "server.properties"], port)
        self.address = f"127.0.0.1:{port}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{id_}@127.0.0.1:{at}" for id_, at in voters.items()),
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": PROTOCOLS,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller}{more_listeners}",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": len(voters),
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": len(voters),
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.backoff.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
        } | settings
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        formatting = ["format", "-t", "bW9vZHdpcmUtdGVzdHMtMQ", "-c", "server.properties"]
        subprocess.run(
            [*JAVA, "kafka.tools.StorageTool", *formatting, *format_options],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )

    def answers(self):
        with suppress(NoBrokersAvailable), closing(KafkaClient(bootstrap_servers=self.address)):
            return True


class KafkaCluster(ExitStack):
    """One broker, or several that acknowledge a record only once most of them have it."""

    def __init__(self, folder, size):
        super().__init__()
        voters = {node: free_port() for node in range(1, size + 1)}
        settings = {"min.insync.replicas": size // 2 + 1}
        self.brokers = {
            node: Kafka(folder / str(node), node=node, voters=voters, **settings) for node in voters
        }
        self.address = ",".join(broker.address for broker in self.brokers.values())

    def __enter__(self):
        for broker in self.brokers.values():
            self.push(broker)
        self.start()
        return self

    def start(self):
        """Those that are not running. Together, because none is ready without a quorum."""
        for broker in self.brokers.values():
            if broker.process is None or broker.process.poll() is not None:
                broker.launch()
        for broker in self.brokers.values():
            broker.wait()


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
