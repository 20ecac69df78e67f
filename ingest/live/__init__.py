"""Sources that never end: Bluesky, Mastodon and feeds. Only their own modules load network libraries."""

from ..items import Source

KEY_PREFIX = "live:"


def is_live(source: Source) -> bool:
    """Whether posts come as they are written. The key says so, and so survives any wrapping."""
    return source.key.startswith(KEY_PREFIX)
