"""The `demo` source: a synthetic stream about three invented brands, one of which has an outage."""

from pathlib import Path

from .stream import Demo

TOPICS_FILE = Path(__file__).with_name("topics.toml")

__all__ = ["TOPICS_FILE", "Demo"]
