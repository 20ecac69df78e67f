"""A streaming sentiment monitor."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .monitor.services.replay.notebook import replay

__all__ = ["replay"]


def __getattr__(name: str) -> object:
    """Loads `replay` on first use, so that `import moodwire` loads no library."""
    if name != "replay":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .monitor.services.replay.notebook import replay

    return replay
