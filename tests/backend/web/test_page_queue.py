"""The concurrency limit of the report pages."""

import anyio
import pytest

from raterlens_backend.web.middleware.page_queue import MAX_CONCURRENT_PAGES, queue_report_pages

REQUEST_COUNT = MAX_CONCURRENT_PAGES + 4


def list_started_requests(path, handle_request, send):
    """Send REQUEST_COUNT concurrent requests. Return the indices of those that have started once all are blocked."""
    started_indices = []

    async def record_start(scope, _receive, send):
        started_indices.append(scope["index"])
        await handle_request(send)

    async def send_requests():
        app = queue_report_pages(record_start)
        async with anyio.create_task_group() as tasks:
            for index in range(REQUEST_COUNT):
                tasks.start_soon(app, {"method": "GET", "path": path, "index": index}, None, send)
            await anyio.wait_all_tasks_blocked()
            snapshot = list(started_indices)
            tasks.cancel_scope.cancel()
        return snapshot

    return anyio.run(send_requests)


async def block_forever(_argument):
    await anyio.sleep_forever()


@pytest.mark.parametrize(
    ("path", "expected_count"),
    [
        ("/reports", MAX_CONCURRENT_PAGES),
        ("/term-reports/1/course", MAX_CONCURRENT_PAGES),
        ("/dossiers/1", MAX_CONCURRENT_PAGES),
        ("/api/v1/health", REQUEST_COUNT),
    ],
)
def test_only_report_pages_are_limited(path, expected_count):
    assert list_started_requests(path, block_forever, None) == list(range(expected_count))


def test_slow_clients_do_not_delay_other_requests():
    async def send_response(send):
        await anyio.sleep(0)
        await send({"type": "http.response.start"})

    assert list_started_requests("/reports", send_response, block_forever) == list(range(REQUEST_COUNT))
