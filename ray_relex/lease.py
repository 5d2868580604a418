"""Holding a folder for one process, on a disk or in an object store."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from ray_relex.errors import InputError
from ray_relex.storage import Location

log = logging.getLogger(__name__)

BEAT_SECONDS = 4.0
_MISSED_BEATS = 5


@contextmanager
def held(folder: Location, shown: Location) -> Iterator[None]:
    """Refuse a second holder. One that was killed holds nothing. `shown` is the place that the user named."""
    with ExitStack() as stack:
        try:
            folder.make_folder()
            if folder.is_local:
                stack.enter_context(FileLock((folder / ".lock").path, blocking=False))
            else:
                stack.enter_context(leased(folder / ".lock"))
        except Timeout:
            raise InputError(f"Another run is writing to {shown}; wait for it, or choose another --out") from None
        except OSError as error:
            raise InputError(f"Cannot write to {shown} ({error}); choose another --out") from None
        yield


@contextmanager
def leased(file: Location) -> Iterator[None]:
    """An object store has no locks, so the holder keeps changing a file. Watching it needs no common clock."""
    ours, ended = uuid.uuid4().hex, threading.Event()

    def read() -> list[object] | None:
        with suppress(FileNotFoundError):
            return list(file.read_json())
        return None

    def is_ours() -> bool:
        return (read() or [None])[0] == ours

    def beat() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(OSError):  # If the store is down, the work finds out for itself.
                if (holder := read()) and holder[0] != ours:
                    log.error(f"Another run took over {file.parent} while this one was stalled, so this one stops")
                    os._exit(1)  # At once, as if killed: tidying up would write there too.
                file.write_json([ours, time.monotonic()])

    if earlier := read():
        for _ in range(_MISSED_BEATS):
            time.sleep(BEAT_SECONDS)
            if read() not in (earlier, None):
                raise Timeout(str(file))
    file.write_json([ours])
    time.sleep(BEAT_SECONDS / 2)  # Of two that start together, the later writer wins.
    if not is_ours():
        raise Timeout(str(file))
    beating = threading.Thread(target=beat, daemon=True)
    beating.start()
    try:
        yield
    finally:
        ended.set()
        beating.join()
        with suppress(OSError):
            if is_ours():
                file.delete()
