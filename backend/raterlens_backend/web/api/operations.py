"""The API route for Prometheus metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from raterlens_backend.operations.metrics import render_metrics
from raterlens_backend.web.dependencies import Storage

router = APIRouter()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(store: Storage) -> Response:
    """Return metrics of the queue, workers, free space and requests, in the Prometheus text format."""
    return Response(render_metrics(store), media_type=CONTENT_TYPE_LATEST)
