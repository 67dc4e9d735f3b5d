"""Count the teachers of a release who cannot read it for lack of an account."""

from sqlalchemy import exists, func, select

from raterlens_backend.storage.account_tables import Account
from raterlens_backend.storage.release_tables import Release, ReleaseTarget
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Dataset


def count_teachers_without_account(store: Store, release_id: str) -> int:
    """Return the number of the release's people who have no account, not even a disabled one; 0 for simulated data."""
    has_account = exists().where(Account.person_id == ReleaseTarget.person_id)
    query = select(func.count(ReleaseTarget.person_id.distinct())).join(Release).join(Dataset)
    with store.transaction() as session:
        return session.scalar(query.where(Release.id == release_id, ~Dataset.simulated, ~has_account)) or 0
