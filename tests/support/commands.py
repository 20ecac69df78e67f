"""Runs `moodwire` as users do."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from itertools import count

import requests

from support.servers import wait_until

MOODWIRE = [sys.executable, "-m", "moodwire.cli"]


class Commands:
    """Commands with their state in one folder. Those still running are killed when its `with` ends."""

    def __init__(self, folder):
        self.folder, self._started, self._numbers = folder, [], count()
        clean = {name: value for name, value in os.environ.items() if not name.startswith("MOODWIRE_")}
        self.env = clean | {"XDG_STATE_HOME": str(folder / "state"), "XDG_DATA_HOME": str(folder / "data")}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for command in self._started:
            command.close()

    def run(self, *arguments, stdin=None, env=None, exit_code=0):
        done = subprocess.run(
            [*MOODWIRE, *map(str, arguments)],
            input=stdin or "",
            env=self.env | (env or {}),
            cwd=self.folder,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert done.returncode == exit_code, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *arguments, env=None, stdin=subprocess.DEVNULL, prelude=None):
        """`prelude` is Python code to run first in its process, such as one that plants a crash."""
        program = [sys.executable, "-c", f"{prelude}\nimport moodwire.cli.__main__"] if prelude else MOODWIRE
        log = self.folder / f"{arguments[0]}-{next(self._numbers)}.log"
        with log.open("wb") as stream:
            process = subprocess.Popen(
                [*program, *map(str, arguments)],
                env=self.env | (env or {}),
                cwd=self.folder,
                stdin=stdin,
                stdout=stream,
                stderr=stream,
            )
        self._started.append(Running(process, log))
        return self._started[-1]

    def tally_of_score(self, file):
        """The class totals that `score` gives a file, in the shape of a topic in a summary."""
        lines = [
            json.loads(line) for line in self.run("score", file, "--format", "jsonl").stdout.splitlines()
        ]
        labels = Counter(line["label"] or "unscored" for line in lines if "dropped" not in line)
        return {"posts": labels.total()} | {
            name: labels[name] for name in ("negative", "neutral", "positive", "unscored")
        }


class Running:
    def __init__(self, process, log):
        self.process, self._log, self._url = process, log, None

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    def wait_for_log(self, pattern):
        wait_until(lambda: self.process.poll() is not None or re.search(pattern, self.log), what=pattern)
        found = re.search(pattern, self.log)
        assert found, self.log
        return found

    @property
    def url(self):
        """Its page, or its metrics port, as its log gives it."""
        if not self._url:
            port = self.wait_for_log(r"(?:serving http://[\d.]+:|metrics on port )(\d+)\D")[1]
            self._url = f"http://127.0.0.1:{port}"
        return self._url

    def get(self, path, **parameters):
        return requests.get(self.url + path, parameters, timeout=30)

    def json(self, path, **parameters):
        reply = self.get(path, **parameters)
        reply.raise_for_status()
        return reply.json()

    def stop(self, by=signal.SIGTERM):
        """Asks it to stop, and returns its exit code."""
        self.process.send_signal(by)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.process.terminate()  # Not kill, so that `watch` stops its Redis.
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.kill()
        print(f"--- {self._log.name}\n{self.log}")  # pytest shows it when a test fails.
