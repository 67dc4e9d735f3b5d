"""The state of a term's evaluation, comment review and release, and the step that follows from them."""

from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import exists, select

from raterlens_backend.comments.visibility import count_review_states
from raterlens_backend.evaluations.lifecycle import EvaluationView, TermEvaluations, find_term_evaluations
from raterlens_backend.publications.release_states import TermReleaseState, get_term_release_state
from raterlens_backend.storage.record_tables import ImportPart, Offering
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Import

TermStep = Literal["evaluate", "wait_for_scores", "review_comments", "release", "correct", "released", "expired"]


class TermProgress(BaseModel):
    step: TermStep = Field(description="The office's next step. `released` and `expired` leave nothing to do.")
    latest_evaluation: EvaluationView | None
    finished_evaluation: EvaluationView | None = Field(description="The newest with scores; it may be outdated.")
    release: TermReleaseState | None = Field(description="The current one.")
    pending_comment_count: int = Field(description="The comments that must be reviewed before a release.")


def get_term_progress(store: Store, dataset_id: str, term_id: str) -> TermProgress:
    evaluations = find_term_evaluations(store, dataset_id, term_id)
    is_in_term = exists().where(
        ImportPart.import_id == Import.id, ImportPart.offering_id == Offering.id, Offering.term_id == term_id
    )
    unexpired = exists().where(Import.dataset_id == dataset_id, Import.expired_at.is_(None), is_in_term)
    with store.transaction() as session:
        release = get_term_release_state(session, dataset_id, term_id)
        pending_count = count_review_states(session, dataset_id, term_id).pending
        has_sheets = bool(session.scalar(select(unexpired)))
    step = _choose_step(evaluations, release, has_sheets)
    return TermProgress(
        step="review_comments" if step in ("release", "correct") and pending_count else step,
        latest_evaluation=evaluations.latest,
        finished_evaluation=evaluations.finished,
        release=release,
        pending_comment_count=pending_count,
    )


def _choose_step(evaluations: TermEvaluations, release: TermReleaseState | None, has_sheets: bool) -> TermStep:
    latest, finished = evaluations
    if not has_sheets:
        return "released" if release else "expired"
    if latest and latest.is_unfinished:
        return "wait_for_scores"
    if finished is None:
        # An erasure or an expiry deletes evaluations, which leaves a release as it is.
        return "released" if release and latest is None else "evaluate"
    if release and release.analysis_id == finished.id and set(finished.outdated_reasons) <= {"settings"}:
        return "released"  # new settings are no reason to correct an earlier release
    if finished.outdated:
        return "evaluate"
    return "correct" if release else "release"
