"""The tutorials' commands, run by a shell as they are written."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
import requests

from support.receivers import Webhook
from support.servers import ROOT, free_port, wait_until


def steps(tutorial):
    return re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorials" / tutorial).read_text("utf-8"), re.DOTALL)


class Terminal:
    def __init__(self, commands):
        port, path = free_port(), f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._page = f"http://127.0.0.1:{port}"
        self._settings = {
            "cwd": commands.folder,
            "env": commands.env | {"PATH": path, "MOODWIRE_PORT": str(port)},
        }

    def run(self, script):
        return subprocess.check_output(["bash", "-ec", script], text=True, timeout=300, **self._settings)

    @contextmanager
    def running(self, script):
        """Until Ctrl-C."""
        shell = subprocess.Popen(["bash", "-ec", script], start_new_session=True, **self._settings)
        try:
            yield
        finally:
            os.killpg(shell.pid, signal.SIGINT)
            assert shell.wait(60) == 0

    def json(self, path, **parameters):
        return requests.get(self._page + path, parameters, timeout=30).json()


@pytest.fixture
def terminal(moodwire):
    return Terminal(moodwire)


def test_from_a_csv_to_a_competitor_report(terminal, tmp_path):
    make_file, try_query, name_topics, explore, replay = steps("report.md")
    assert len(terminal.run(make_file + try_query + name_topics).splitlines()) == 3 + 1

    with terminal.running(explore):
        shifts = wait_until(lambda: terminal.json("/api/shifts"))
        compared = terminal.json("/api/compare", topic=["zorvex", "plinvek", "tavrelix"], field="region")
    [fall] = [shift for shift in shifts if shift["kind"] == "fall"]
    assert (fall["topic"], fall["start"][:12], bool(fall["words"])) == ("zorvex", "2026-03-04T0", True)
    assert [len(topic["split"]) for topic in compared["topics"]] == [3, 3, 3]

    terminal.run(replay)
    assert "Three brands in March" in (tmp_path / "results/report.html").read_text("utf-8")
    summary = json.loads((tmp_path / "results/summary.json").read_text("utf-8"))
    assert [each["posts"] for each in summary["topics"].values()] == [
        t["mood"]["posts"] for t in compared["topics"]
    ]
    scored = pl.read_csv(tmp_path / "results/scored_posts.csv")
    assert pl.read_csv(tmp_path / "mentions.csv")["region"].gather(scored["row"] - 2).equals(scored["region"])


def test_from_a_live_source_to_an_alert(terminal):
    with Webhook() as chat:
        name_chat, name_topics, watch = steps("alert.md")
        name_chat, replaced = re.subn("slack://[A-Z_/]+", chat.url, name_chat)
        assert replaced == 1
        with terminal.running(name_chat + name_topics + watch):
            wait_until(lambda: any("zorvex: a fall and surge began" in str(each) for each in chat.messages))
    assert chat.titles[0] == "A test from moodwire"
