"""What the commands share as processes: their log and their signals."""

import json
import logging
import signal
import time
from threading import Event

_STOP = Event()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        entry = {"time": at, "level": record.levelname.lower(), "message": super().format(record)}
        return json.dumps(entry, ensure_ascii=False)


def start_log(log_format: str = "text") -> logging.Logger:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    # The client logs every failed attempt. What matters of that is said once, by us.
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
    log = logging.getLogger("moodwire")
    log.setLevel(logging.INFO)
    return log


def stop_on_signal() -> Event:
    """Set by the first Ctrl-C or SIGTERM, so that the batch in hand is finished. A second one kills."""
    _STOP.clear()
    _stop_on_signal(then=signal.SIG_DFL)
    return _STOP


def never_die_by_signal() -> None:
    """From now on a second signal is ignored, as the process has a child that it must stop."""
    _stop_on_signal(then=signal.SIG_IGN)


def _stop_on_signal(*, then: signal.Handlers) -> None:
    def handle(number: int, _: object) -> None:
        signal.signal(number, then)
        _STOP.set()

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        # One that is ignored, as under nohup, stays so.
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), handle)
