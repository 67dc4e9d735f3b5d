"""Run tasks periodically in a background thread."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from raterlens_backend.errors import is_database_unavailable

log = logging.getLogger(__name__)


@contextmanager
def run_periodic_tasks(interval_seconds: float, *tasks: Callable[[], None]) -> Iterator[None]:
    """Run `tasks` in a thread until the block exits: immediately, then after each pause of `interval_seconds`.

    An exception in a task is logged and does not affect the others, unless it reports that the database is
    unavailable, which ends the round.
    """
    stop_event = threading.Event()

    def run_loop() -> None:
        while not stop_event.is_set():
            for task in tasks:
                try:
                    task()
                except Exception as error:
                    if is_database_unavailable(error):
                        log.warning("The database is not available, so the background tasks are postponed.")
                        break
                    log.exception("A background task failed and will be retried.")
            stop_event.wait(interval_seconds)

    thread = threading.Thread(target=run_loop)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
