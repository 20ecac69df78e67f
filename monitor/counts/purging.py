"""Gets deleted posts out of Redis's append-only file, which holds all that was written until a rewrite."""

import logging

from ...errors import MoodwireError
from .connection import PREFIX, Connection, StoreUnavailable

log = logging.getLogger(__name__)


def purge(connection: Connection, *, deleted_before_s: float) -> None:
    """Starts a rewrite if a post was deleted before that time and after the last one."""
    with connection.client() as client:
        deleted_at_s = client.hget(PREFIX + "meta", "deleted_at_s")
        if deleted_at_s is None or int(deleted_at_s) > deleted_before_s or is_rewriting(connection):
            return
        client.hdel(
            PREFIX + "meta", "deleted_at_s"
        )  # First, so that a delete during the rewrite sets it again.
        if not client.info("persistence")["aof_enabled"]:
            return
    try:
        with connection.client() as client:
            client.bgrewriteaof()
    except StoreUnavailable:
        with connection.client() as client:
            client.hsetnx(PREFIX + "meta", "deleted_at_s", deleted_at_s)
    except MoodwireError:
        log.warning(
            "deleted posts stay in Redis's files until it rewrites them: allow this user BGREWRITEAOF"
        )


def is_rewriting(connection: Connection) -> bool:
    with connection.client() as client:
        persistence = client.info("persistence")
    return bool(persistence.get("aof_rewrite_in_progress") or persistence.get("aof_rewrite_scheduled"))
