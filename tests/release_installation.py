"""Installation of a released analysis in a test's store."""

from raterlens_backend.publications.releases import ReleaseRequest, ReleaseView, release_analysis
from tests.fit_fixtures import install_analysis


def install_release(store, workspace, *, named_raters: bool = False, **request) -> ReleaseView:
    """Install the fit `workspace` in `store`, and release it with the ReleaseRequest fields in `request`.

    Readers' routes start with /reports/{release_id}, and name their object as ?target= or ?department=.
    """
    analysis = install_analysis(store, workspace, named_raters=named_raters)
    return release_analysis(store, analysis.id, ReleaseRequest(**request))
