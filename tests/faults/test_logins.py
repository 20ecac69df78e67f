"""TLS and logins, against a real Kafka and Redis that demand them."""

import json
import re
import subprocess
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import closing
from dataclasses import dataclass, replace

import pytest
from kafka import KafkaAdminClient, KafkaClient, KafkaProducer
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from moodwire.ingest.items import SourceError
from moodwire.ingest.kafka import settings as kafka_settings
from moodwire.ingest.kafka.producer import Outgoing, Producer
from moodwire.ingest.kafka.settings import KafkaSettings, KafkaUnavailable
from support.servers import ROOT, Kafka, Redis, free_port, wait_until
from support.streams import make_posts, write_lines
from support.website import Website

PASSWORD = "c0rrect-h0rse"
MANUAL = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
USERS = ("ops", "ingest", "worker", "keep", "replay", "limited")
WRONG = "wr0ng-h0rse"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "cert.pem").read_text())
    return folder / "cert.pem"


@dataclass
class Listeners:
    admin: str
    sasl: str
    mutual_tls: str


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificate):
    """With ACLs on. `ops` and the certificate's owner may do anything, and the other users nothing yet."""
    address, mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    module, passwords = "org.apache.kafka.common.security", (f'user_{user}="{PASSWORD}"' for user in USERS)
    plain = f"{module}.plain.PlainLoginModule required {' '.join(passwords)};"
    settings = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ops;User:CN=test",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.with_name("both.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            f'{module}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
    }
    users = []
    for scram in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
        settings[f"listener.name.sasl_ssl.{scram.lower()}.sasl.jaas.config"] = (
            f"{module}.scram.ScramLoginModule required;"
        )
        users += ["--add-scram", f"{scram}=[name=ops,password={PASSWORD}]"]
    with Kafka(
        tmp_path_factory.mktemp("kafka"), f",SASL_SSL://{address},SSL://{mutual}", users, **settings
    ) as kafka:
        yield Listeners(kafka.address, address, mutual)


@pytest.fixture
def secure_kafka(broker):
    return ["--kafka", broker.sasl, "--kafka-username", "ops"]


@pytest.fixture
def secure_redis(tmp_path, certificate):
    port = free_port()
    files = ["--tls-cert-file", certificate, "--tls-key-file", certificate.with_name("key.pem")]
    with Redis(tmp_path / "redis", "--tls-port", port, "--tls-auth-clients", "no", *files) as server:
        rights = re.search(r"`(~moodwire:.*?)`", MANUAL)[1]
        server.client.execute_command(f"ACL SETUSER ops on >{PASSWORD} {rights}")
        server.client.config_set("requirepass", "nobody-knows")
        yield f"rediss://ops@127.0.0.1:{port}"


def test_posts_are_counted_over_tls_with_each_login_and_no_secret_shows(
    moodwire, secure_kafka, secure_redis, certificate, tmp_path
):
    (tmp_path / "secret").write_text(PASSWORD + "\n")
    env = {
        "MOODWIRE_KAFKA_PASSWORD": PASSWORD,
        "MOODWIRE_KAFKA_CA_FILE": str(certificate),
        "MOODWIRE_REDIS": f"{secure_redis}?ssl_ca_certs={certificate}",
        "MOODWIRE_REDIS_PASSWORD_FILE": "secret",
        "MOODWIRE_LOG_FORMAT": "json",
    }
    worker = moodwire.start("worker", *secure_kafka, "--kafka-sasl", "SCRAM-SHA-512", env=env)
    serve = moodwire.start("serve", "--port", 0, env=env)
    logs, now_s = "", int(time.time())
    for seed, mechanism in enumerate(["PLAIN", "SCRAM-SHA-256"]):
        file = write_lines(tmp_path / "posts.jsonl", make_posts(100, start_s=now_s, end_s=now_s, seed=seed))
        logs += moodwire.run("ingest", file, *secure_kafka, "--kafka-sasl", mechanism, env=env).stderr
    wait_until(lambda: serve.json("/api/summary")["counted"] == 200)
    logs += worker.log + serve.log
    assert all(json.loads(line).keys() == {"time", "level", "message"} for line in logs.splitlines())
    assert PASSWORD not in logs + worker.get("/metrics").text + serve.get("/metrics").text


def test_a_wrong_password_is_named_but_not_shown(moodwire, secure_kafka, secure_redis, certificate):
    url = secure_redis.replace("@", f":{WRONG}@") + f"?ssl_ca_certs={certificate}"
    on_redis = moodwire.run("serve", "--redis", url, exit_code=1).stderr
    login = ["--kafka-ca-file", certificate, "--kafka-sasl", "PLAIN"]
    on_kafka = moodwire.run(
        "replay", "--out", "out", *secure_kafka, *login, env={"MOODWIRE_KAFKA_PASSWORD": WRONG}, exit_code=1
    ).stderr
    assert "refused the login" in on_redis
    assert "SASL" in on_kafka
    assert WRONG not in on_redis + on_kafka


def test_an_unknown_certificate_is_not_trusted(moodwire, secure_kafka, secure_redis):
    env = {"MOODWIRE_KAFKA_PASSWORD": PASSWORD, "MOODWIRE_REDIS_PASSWORD": PASSWORD}
    login = ["--kafka-tls", "--kafka-sasl", "PLAIN"]
    assert "TLS" in moodwire.run("replay", "--out", "out", *secure_kafka, *login, env=env, exit_code=1).stderr
    serve = moodwire.start("serve", "--redis", secure_redis, "--port", 0, env=env)
    serve.wait_for_log("certificate verify failed")
    assert (serve.get("/healthz").status_code, serve.get("/readyz").status_code) == (200, 503)


def write_one(settings):
    with closing(Producer(settings, new_partitions=1)) as producer:
        producer.deliver([Outgoing(b'{"text": "good"}')])


def test_a_tls_session_ticket_does_not_end_an_idle_connection(broker, certificate):
    files = {"ca_file": str(certificate), "cert_file": str(certificate.with_name("both.pem"))}
    with closing(KafkaClient(**KafkaSettings(broker.mutual_tls, **files).client_config())) as client:
        client.poll(future=client.cluster.request_update())
        (node,) = (each.nodeId for each in client.cluster.brokers())
        assert client.await_ready(node)
        for _ in range(10):
            client.poll(timeout_ms=50)
            assert client.connected(node)


def test_a_client_certificate_logs_in(moodwire, broker, certificate, kafka_topic):
    anonymous = KafkaSettings(broker.mutual_tls, kafka_topic, ca_file=str(certificate))
    with pytest.raises(KafkaUnavailable, match="TLS options"):
        write_one(anonymous)
    write_one(replace(anonymous, cert_file=str(certificate.with_name("both.pem"))))

    locked = certificate.with_name("locked.pem")
    lock = [
        "-in",
        certificate.with_name("key.pem"),
        "-out",
        locked,
        "-aes256",
        "-passout",
        f"pass:{PASSWORD}",
    ]
    subprocess.run(["openssl", "pkey", *lock], check=True)
    options = ["--kafka", broker.mutual_tls, "--kafka-topic", kafka_topic, "--kafka-ca-file", certificate]
    replay = [
        "replay",
        "--out",
        "out",
        *options,
        "--kafka-cert-file",
        certificate,
        "--kafka-key-file",
        locked,
    ]
    assert "MOODWIRE_KAFKA_KEY_PASSWORD" in moodwire.run(*replay, exit_code=1).stderr
    moodwire.run(*replay, env={"MOODWIRE_KAFKA_KEY_PASSWORD": PASSWORD})
    assert json.loads((moodwire.folder / "out/summary.json").read_text())["counted"] == 1


def token(user, lifetime_s=600):
    """An unsigned JWT, which the broker's own validator for development takes."""
    parts = [{"alg": "none"}, {"sub": user, "iat": time.time() - 1000, "exp": time.time() + lifetime_s}]
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def test_an_oauth_token_is_read_anew_from_its_file(broker, certificate, kafka_topic, tmp_path, monkeypatch):
    monkeypatch.setenv("MOODWIRE_KAFKA_TOKEN_FILE", str(file := tmp_path / "token"))
    settings = KafkaSettings(broker.sasl, kafka_topic, ca_file=str(certificate), sasl="OAUTHBEARER")
    file.write_text(token("ops", lifetime_s=-600))
    with pytest.raises((KafkaUnavailable, SourceError), match="login"):
        write_one(settings)
    file.write_text(token("ops") + "\n")
    write_one(settings)


def test_an_oauth_token_is_asked_for_once_with_the_client_s_secret(
    moodwire, broker, certificate, kafka_topic, tmp_path
):
    def grant(_path, headers):
        if headers["Authorization"] != "Basic " + b64encode(f"client:{PASSWORD}".encode()).decode():
            return 401, {}, b'{"error": "invalid_client"}'
        return 200, {}, json.dumps({"access_token": token("ops"), "expires_in": 600}).encode()

    with Website(grant) as issuer:
        options = {"topic": kafka_topic, "ca-file": certificate, "sasl": "OAUTHBEARER", "username": "client"}
        options |= {"oauth-url": issuer.url, "oauth-scope": "kafka", "oauth-extension": "logicalCluster=a1"}
        file = write_lines(tmp_path / "posts.jsonl", [{"text": "good"}])
        ingest = ["ingest", file, "--kafka", broker.sasl, *(f"--kafka-{k}={v}" for k, v in options.items())]
        issuer.scripted = [(503, {}, b"")]
        assert "sent 1 posts" in moodwire.run(*ingest, env={"MOODWIRE_KAFKA_PASSWORD": PASSWORD}).stderr
        assert issuer.bodies == [b"grant_type=client_credentials&scope=kafka"] * 2
        refused = moodwire.run(*ingest, env={"MOODWIRE_KAFKA_PASSWORD": WRONG}, exit_code=1).stderr
    assert "refused to give a token" in refused
    assert WRONG not in refused


def test_a_secret_is_not_sent_to_an_unencrypted_issuer():
    login = {"sasl": "OAUTHBEARER", "username": "client", "password": PASSWORD}
    with pytest.raises(SourceError, match="https://"):
        KafkaSettings("broker.example", oauth_url="http://issuer.example", **login).client_config()


def test_amazon_s_login_turns_tls_on_and_names_its_library(monkeypatch):
    monkeypatch.setattr(kafka_settings, "find_spec", lambda _: None)
    with pytest.raises(SourceError, match="pip install botocore"):
        KafkaSettings("broker.example", sasl="AWS_MSK_IAM").client_config()
    monkeypatch.setattr(kafka_settings, "find_spec", lambda _: True)
    config = KafkaSettings("broker.example", sasl="AWS_MSK_IAM").client_config()
    assert (config["security_protocol"], config["sasl_mechanism"]) == ("SASL_SSL", "AWS_MSK_IAM")


def documented_rights(process, topic):
    """The rows of the manual's table for one process, as (operations, kind, name)."""
    rows = re.findall(rf"^\| `{process}[^|]*\| ([\w, ]+) \| (topic|group) `([^`]+)`", MANUAL, re.MULTILINE)
    assert rows
    return [(operations.split(", "), kind, name.replace("posts", topic)) for operations, kind, name in rows]


def allow(broker, user, rights):
    patterns = {True: ACLResourcePatternType.PREFIXED, False: ACLResourcePatternType.LITERAL}
    acls = [
        ACL(f"User:{user}", "*", ACLOperation[operation.upper()], ACLPermissionType.ALLOW, resource)
        for operations, kind, name in rights
        for resource in [ResourcePattern(ResourceType[kind.upper()], name.rstrip("*"), patterns["*" in name])]
        for operation in operations
    ]
    with closing(KafkaAdminClient(bootstrap_servers=broker.admin)) as admin:
        assert not admin.create_acls(acls)["failed"]


def send_a_bad_record(broker, topic):
    with closing(KafkaProducer(bootstrap_servers=broker.admin)) as producer:
        producer.send(topic, b'{"text":').get(30)


@pytest.fixture
def login(moodwire, broker, certificate, kafka_topic):
    moodwire.env |= {"MOODWIRE_KAFKA_PASSWORD": PASSWORD, "MOODWIRE_KAFKA_CA_FILE": str(certificate)}
    on_kafka = ["--kafka", broker.sasl, "--kafka-topic", kafka_topic, "--kafka-sasl", "PLAIN"]
    return lambda user: [*on_kafka, "--kafka-username", user]


def test_each_process_works_with_only_its_documented_rights(
    moodwire, broker, login, kafka_topic, redis_server
):
    file = write_lines(moodwire.folder / "posts.jsonl", [{"text": "good", "id": 1}])
    assert "rights" in moodwire.run("ingest", file, *login("ingest"), exit_code=1).stderr
    for process in ("ingest", "worker", "keep", "replay"):
        allow(broker, process, documented_rights(process, kafka_topic))
    moodwire.run("ingest", file, *login("ingest"))
    send_a_bad_record(broker, kafka_topic)
    scored = ["--scored-topic", f"{kafka_topic}.scored"]
    worker = moodwire.start(
        "worker", *login("worker"), *scored, "--redis", redis_server.url, "--metrics-port", 0
    )
    keep = moodwire.start("keep", *login("keep"), "--history", "history", "--metrics-port", 0)
    moodwire.run("replay", *login("replay"), "--out", "out")
    done = ["moodwire_worker_posts_total 1.0", "moodwire_worker_dead_letters_total 1.0"]
    wait_until(lambda: all(line in worker.get("/metrics").text for line in done))
    wait_until(lambda: "moodwire_keep_posts_total 1.0" in keep.get("/metrics").text)


def test_a_worker_that_may_not_write_dead_letters_counts_on(
    moodwire, broker, login, kafka_topic, redis_server
):
    send_a_bad_record(broker, kafka_topic)
    write_one(KafkaSettings(broker.admin, kafka_topic))
    allow(broker, "limited", [(["Read"], "topic", kafka_topic)])
    arguments = ["worker", *login("limited"), "--redis", redis_server.url, "--metrics-port", 0]
    assert "refused the consumer group" in moodwire.run(*arguments, exit_code=1).stderr
    allow(broker, "limited", [(["Read"], "group", "moodwire*")])
    worker = moodwire.start(*arguments)
    done = ["moodwire_worker_posts_total 1.0", "moodwire_worker_refused_dead_letters_total 1.0"]
    wait_until(lambda: all(line in worker.get("/metrics").text for line in done))
    assert "ERROR unreadable items are not set aside, from partition 0, offset 0" in worker.log
