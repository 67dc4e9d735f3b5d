"""Time the review of a term's comments in Chromium and through the API, and the sending of notices.

Run as `python -m benchmarks.comment_review` from the repository's root. Each term has 8 comments per offering. The
CPU times are those of the server's processes, on SQLite. Notices go to a local SMTP server with STARTTLS.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.term_import import COMMENT_WORDS, Stopwatch
from tests.backend.mail.helpers import add_recipients, notify_accounts
from tests.browser.page_actions import open_signed_in_page
from tests.server import API, Server, get_json, run_server, wait_until
from tests.smtp_server import SmtpServer
from tests.term_samples import REMARKS, find_term_id, import_sheets, simulate_sheets

SHEETS_PER_OFFERING = 16
FLAG_WORDS = ["rude", *(f"{word}{number}*" for word in COMMENT_WORDS for number in range(20))]


@contextmanager
def print_duration(server: Server, label: str, count: int = 1) -> Iterator[None]:
    """Print the block's duration divided by `count`."""
    stopwatch = Stopwatch(server)
    yield
    wall, cpu = (1000 * seconds / count for seconds in stopwatch.read())
    print(f"{label}: {wall:.1f} ms, {cpu:.1f} ms CPU", flush=True)


def import_terms(server: Server, offering_count: int, term_count: int) -> str:
    """Import `term_count` terms, and return the id of the last one."""
    offerings = [
        (f"C-{index}", "Course", "Lecture", "Law", "BA", 40, f"Teacher {index}", "", SHEETS_PER_OFFERING)
        for index in range(offering_count)
    ]
    terms = [f"Spring {2020 + index}" for index in range(term_count)]
    sheets = pd.concat([simulate_sheets(term, seed, offerings) for seed, term in enumerate(terms)])
    words = np.random.default_rng(1).choice([*COMMENT_WORDS * 40, "rude"], (len(sheets), 25))
    sheets[REMARKS] = [" ".join(row).capitalize() + "." if index % 2 else "" for index, row in enumerate(words)]
    import_sheets(server.client, sheets)
    return find_term_id(server.client, terms[-1])


def time_requests(server: Server, term_id: str) -> None:
    client = server.client
    with print_duration(server, f"Flagging all comments with {len(FLAG_WORDS)} words"):
        get_json(client.patch(f"{API}/comments/settings", json={"flag_words": FLAG_WORDS}))
    print(get_json(client.get(f"{API}/comments/counts", params={"term_id": term_id})))
    client.get("/comments/review")  # compiles the templates
    for query in (f"term_id={term_id}", f"term_id={term_id}&search=rude", f"term_id={term_id}&view=flagged", ""):
        with print_duration(server, f"Page ?{query}", 5):
            for _ in range(5):
                client.get(f"/comments/review?{query}").raise_for_status()
    with print_duration(server, "Approving all without a flag"):
        change_id = get_json(client.post(f"{API}/comments/approve", json={"term_id": term_id}))["change_id"]
    with print_duration(server, "Undoing that"):
        get_json(client.post(f"{API}/comments/changes/{change_id}/undo"))


def time_keystrokes(server: Server, term_id: str, decision_count: int) -> None:
    with open_signed_in_page(server) as page:
        page.goto(f"{server.url}/comments/review?term_id={term_id}")
        latencies = []
        with print_duration(server, "Per decision, until it is stored", decision_count):
            for index in range(decision_count):
                start = time.perf_counter()
                page.keyboard.press("a" if index % 10 else "h")
                latencies.append(1000 * (time.perf_counter() - start))
                page.wait_for_function("() => !document.querySelector('#review-list[aria-busy]')", polling=5)
    print(f"Keystroke to next comment: median {np.median(latencies):.0f} ms, p95 {np.quantile(latencies, 0.95):.0f} ms")
    counts = get_json(server.client.get(f"{API}/comments/counts"))
    assert counts["approved"] + counts["hidden"] == decision_count, counts


def time_notices(server: Server, smtp_server: SmtpServer, notice_count: int) -> None:
    smtp_server.configure_store(server.store)
    account_ids = add_recipients(server.store, notice_count)
    with print_duration(server, f"Sending {notice_count} notices"):
        notify_accounts(server.store, account_ids)
        wait_until(lambda: len(smtp_server.received) == notice_count, 600)
    print(f"SMTP connections: {smtp_server.connection_count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"offerings": 625, "terms": 1, "decisions": 300, "notices": 3000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory, SmtpServer(Path(directory)) as smtp_server:
        settings = smtp_server.get_settings("http://127.0.0.1")
        with run_server(Path(directory), "--workers", "0", **settings) as server:
            term_id = import_terms(server, arguments.offerings, arguments.terms)
            time_requests(server, term_id)
            if arguments.decisions:
                time_keystrokes(server, term_id, arguments.decisions)
            if arguments.notices:
                time_notices(server, smtp_server, arguments.notices)


if __name__ == "__main__":
    main()
