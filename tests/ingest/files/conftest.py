import json

import pytest

from moodwire.ingest.files.columns import announce


@pytest.fixture
def saved(tmp_path):
    """Saves text, bytes, or a value as JSON."""

    def save(content, name="posts"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def log(caplog):
    announce.cache_clear()
    caplog.set_level("INFO", "moodwire")
    return caplog
