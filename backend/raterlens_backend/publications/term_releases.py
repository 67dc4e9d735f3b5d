"""Release a term from its evaluation."""

from pydantic import Field

from raterlens.language import _
from raterlens.publication import build_term_release_file
from raterlens_backend.errors import ConflictError
from raterlens_backend.evaluations.lifecycle import get_evaluation
from raterlens_backend.imports.importing import Name
from raterlens_backend.publications import corrections
from raterlens_backend.publications.dossier_links import transfer_links
from raterlens_backend.publications.earlier_releases import open_term_file
from raterlens_backend.publications.notices import notify_open_stages
from raterlens_backend.publications.release_states import TermReleaseState, list_release_states, match_term
from raterlens_backend.publications.released_comments import link_comments
from raterlens_backend.publications.releases import ReleaseView, commit_release
from raterlens_backend.publications.report_annotations import transfer_annotations
from raterlens_backend.publications.stages import StageTimes, add_stages, resolve_stage_times
from raterlens_backend.publications.term_candidates import TermCandidate
from raterlens_backend.storage.release_tables import Release, TermRelease
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import generate_id


class TermReleaseRequest(StageTimes):
    title: Name = Field("", description="The title shown to readers and in notices; by default the term's name")
    send_notices: bool = Field(
        True,
        description="Whether readers are told by mail. A teacher with an address and no account is then invited",
    )


class TermReleaseView(ReleaseView):
    term: TermReleaseState


def release_term(store: Store, evaluation_id: str, request: TermReleaseRequest) -> TermReleaseView:
    """Release the evaluation's term, superseding its current release, and queue the notices that are due.

    Raises ConflictError if the release has a blocker or conflicts with a concurrent change, and InputError for
    invalid times.
    """
    candidate = TermCandidate(store, evaluation_id)
    if blockers := candidate.list_blockers():
        raise ConflictError(" ".join(blocker.message for blocker in blockers))
    resolve_stage_times(request, candidate.current_release)  # rejects invalid times before the gate runs
    gate, origin = candidate.build_gate(), candidate.build_release_source(request.title)
    term_id, options = candidate.evaluation.term_id, candidate.results.summary.options
    outlines = [offering for teacher in gate.teachers for offering in teacher.offerings]
    release = Release(
        id=generate_id(),
        dataset_id=candidate.dataset.id,
        analysis_id=evaluation_id,
        title=origin.title,
        model=next((scale.model for scale in candidate.results.summary.scales if scale.model), f"gt-{options.family}"),
        minimum_raters=options.effective_minimum,
    )
    content, superseded = build_term_release_file(gate, origin), gate.find_superseded_reports()
    with commit_release(store, release, content, candidate.earlier_reports, superseded) as session:
        if get_evaluation(store, evaluation_id).outdated:
            raise ConflictError(_("The ratings or settings were changed just now. Check the preview again."))
        # Read again under the lock, because a stage may have opened or a release been withdrawn.
        states = list_release_states(session, match_term(release.dataset_id, term_id))
        current_states = [state for state in states if not state.withdrawn_at]  # several after a merge of terms
        current = next(iter(current_states), None)
        sends_notices = request.send_notices and not candidate.dataset.simulated
        session.add(TermRelease(release_id=release.id, term_id=term_id, sends_notices=sends_notices))
        add_stages(session, release.id, resolve_stage_times(request, current), current.release_id if current else None)
        link_comments(session, release, term_id, outlines)
        for state in current_states:
            corrections.supersede_release(session, state.release_id, release)
        if states:
            earlier = session.get_one(Release, (current or states[0]).release_id)
            changed = corrections.find_changed_reports(open_term_file(store, earlier).outlines, gate.teachers)
            corrections.record_corrections(store, session, earlier, release, changed)
            earlier_ids = [state.release_id for state in states]
            transfer_annotations(session, earlier_ids, release.id, outlines, changed)
            transfer_links(session, earlier_ids, release.id)
            corrections.notify_corrections(store, session, earlier, release, changed)
        notify_open_stages(store, session, release)
        (state,) = list_release_states(session, Release.id == release.id)
        return TermReleaseView(**dict(ReleaseView.model_validate(release)), term=state)
