"""What can be known of docker-compose.yml with no engine. test_stack.py runs its commands."""

import re
from pathlib import Path

import pytest

from support.compose import services
from support.servers import ROOT

ALWAYS = {"kafka", "redis", "ingest", "worker", "keep", "serve", "prometheus", "alertmanager", "grafana"}


@pytest.fixture(scope="module")
def everything():
    return services("*")


def test_the_gpu_worker_runs_only_under_its_profile_and_is_found_as_a_worker():
    assert set(services()) == ALWAYS
    assert set(services("gpu")) == ALWAYS | {"worker-gpu"}
    gpu = services("gpu")["worker-gpu"]
    assert gpu["command"][-2:] == ["--device", "cuda"]
    assert gpu["build"]["args"] == {"EXTRA": "cuda"}
    assert gpu["networks"]["default"]["aliases"] == ["worker"]
    assert "gpu" in gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"]


def test_ports_are_on_loopback_and_workers_can_be_scaled(everything):
    ports = [port for service in everything.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert not {"ports", "container_name"} & set(everything["worker"])


def test_images_are_pinned(everything):
    images = [service["image"] for service in everything.values() if "build" not in service]
    for image in [*images, *re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)]:
        assert re.search(r":v?\d+\.\d+\.\d+", image), image


def test_the_image_has_the_tested_python_and_packages():
    dockerfile = (ROOT / "Dockerfile").read_text()
    python = re.search(r"--python-version (\S+)", (ROOT / "constraints.txt").read_text())[1]
    assert f"FROM python:{python}." in dockerfile
    assert "--constraint /source/constraints.txt" in dockerfile
    assert "!constraints.txt" in (ROOT / ".dockerignore").read_text().split()


def test_nothing_runs_as_root_and_every_server_has_a_health_check(everything):
    for name, service in everything.items():
        assert service["user"] not in ("root", "0"), name
        assert service["cap_drop"] == ["ALL"], name
        assert "healthcheck" in service or name == "load-replay"


def test_mounts_are_read_only_folders_so_that_a_saved_edit_arrives(everything):
    binds = [v for service in everything.values() for v in service.get("volumes", ()) if v["type"] == "bind"]
    assert binds
    for bind in binds:
        assert Path(bind["source"]).is_dir(), bind
        assert bind["read_only"], bind


def test_grafana_has_no_account_and_visitors_only_read(everything):
    settings = everything["grafana"]["environment"]
    assert settings["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert settings["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
