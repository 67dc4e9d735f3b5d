"""The actions that create the simulated examples of the home page."""

from fastapi import APIRouter, Response

from raterlens_backend.analyses import example
from raterlens_backend.terms.example import open_example_faculty, release_example_faculty
from raterlens_backend.web.dependencies import Queue, Storage
from raterlens_backend.web.rendering import build_redirect

router = APIRouter(prefix="/example")


@router.post("")
def run_example(queue: Queue) -> Response:
    return build_redirect(f"/analyses/{example.run_example(queue).id}")


@router.post("/faculty")
def open_faculty(queue: Queue) -> Response:
    return build_redirect(f"/terms/{open_example_faculty(queue)}")


@router.post("/faculty/release")
def release_faculty(store: Storage) -> Response:
    return build_redirect(f"/term-reports/{release_example_faculty(store)}")
