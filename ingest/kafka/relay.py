"""Sources into Kafka. A cursor is saved only after its posts are acknowledged."""

import logging
from collections.abc import Generator, Sequence
from pathlib import Path
from threading import Event

from ..cursors import CursorFolder
from ..items import Batch, Source, SourceError
from ..outage import Outage
from ..sources import read_all, recognise_files
from .missed import missed_record
from .producer import Outgoing, Producer, pack
from .settings import KafkaSettings, KafkaUnavailable

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, settings: KafkaSettings, *, new_partitions: int, stop: Event) -> None:
        self._settings, self._new_partitions, self._stop = settings, new_partitions, stop
        self._producer: Producer | None = None
        self._outage = Outage("Kafka")
        self.has_connected = False

    def is_ready(self) -> bool:
        return self._producer is not None and not self._outage.is_on

    def run(self, sources: Sequence[Source], state_dir: Path, *, from_start: bool) -> Generator[Batch]:
        """Yields each batch once it is safe."""
        try:
            # By the topic's id, so that a file is sent afresh to another topic or one made again.
            folder = CursorFolder(state_dir / self._deliver([]).identity.id)
            self.has_connected = True
            recognise_files(sources, folder.all())
            cursors = {s.key: cursor for s in sources if not from_start and (cursor := folder.load(s.key))}
            if cursors:
                log.info("going on from where an earlier run stopped; --from-start sends everything again")
            names = {source.key: source.name for source in sources}
            for batch in read_all(sources, cursors, self._stop):
                if batch.missed_ms:
                    self._deliver([missed_record(names[batch.source_key], *batch.missed_ms)])
                if len(batch.items):
                    self._deliver(pack(batch.items))
                if batch.cursor is not None:
                    folder.save(batch.source_key, batch.cursor)
                yield batch
        finally:
            self._disconnect()

    def _deliver(self, records: list[bytes]) -> Producer:
        """Tries until it works. A record that is thereby sent twice is counted once, by its posts' ids."""
        while True:
            try:
                self._producer = self._producer or Producer(
                    self._settings, new_partitions=self._new_partitions
                )
                self._producer.deliver(map(Outgoing, records))
                self._outage.end()
                return self._producer
            except KafkaUnavailable as error:
                self._disconnect()
                self._outage.wait(error, self._stop)
                if self._stop.is_set():
                    raise SourceError("stopped while Kafka was down: run it again to send the rest") from None

    def _disconnect(self) -> None:
        if self._producer:
            self._producer.close()
            self._producer = None
