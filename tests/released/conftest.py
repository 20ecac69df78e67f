"""The released moodwire, run from the repository's history.

Counts in Redis expire, so a saved copy would soon be empty. The release writes them afresh for each test.
"""

import subprocess

import pytest

from support.commands import Commands
from support.servers import ROOT

RELEASE = "039ed3b"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository lacks commit {RELEASE}: use a full clone")
    package = tmp_path_factory.mktemp("release") / "moodwire"
    package.mkdir()
    subprocess.run(["tar", "-x", "-C", package], input=archive.stdout, check=True)
    return package


@pytest.fixture
def released(release, tmp_path):
    """The release's commands, with the same folders as those of the `moodwire` fixture."""
    with Commands(tmp_path) as commands:
        commands.env["PYTHONPATH"] = str(release.parent)
        yield commands
