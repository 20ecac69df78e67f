"""TLS and logins, against a real Kafka and Redis that demand them."""

import json
import subprocess
import time

import pytest

from support.servers import Kafka, Redis, free_port, wait_until
from support.streams import make_posts, write_lines

PASSWORD = "c0rrect-h0rse"
WRONG = "wr0ng-h0rse"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "cert.pem").read_text())
    return folder / "cert.pem"


@pytest.fixture(scope="module")
def secure_kafka(tmp_path_factory, certificate):
    address, module = f"127.0.0.1:{free_port()}", "org.apache.kafka.common.security"
    plain = f'{module}.plain.PlainLoginModule required user_ops="{PASSWORD}";'
    settings = {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.with_name("both.pem"),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
    }
    users = []
    for scram in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
        settings[f"listener.name.sasl_ssl.{scram.lower()}.sasl.jaas.config"] = (
            f"{module}.scram.ScramLoginModule required;"
        )
        users += ["--add-scram", f"{scram}=[name=ops,password={PASSWORD}]"]
    with Kafka(tmp_path_factory.mktemp("kafka"), f",SASL_SSL://{address}", users, **settings):
        yield ["--kafka", address, "--kafka-username", "ops"]


@pytest.fixture
def secure_redis(tmp_path, certificate):
    port = free_port()
    files = ["--tls-cert-file", certificate, "--tls-key-file", certificate.with_name("key.pem")]
    with Redis(tmp_path / "redis", "--tls-port", port, "--tls-auth-clients", "no", *files) as server:
        server.client.execute_command(f"ACL SETUSER ops on >{PASSWORD} ~moodwire:* +@all -@dangerous +info")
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
