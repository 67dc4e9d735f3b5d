"""Query the hierarchy of departments."""

from collections.abc import Collection

from sqlalchemy import Select, select

from raterlens_backend.storage.record_tables import Department


def select_department_tree(department_ids: Collection[str]) -> Select[str]:
    """Return a query of `department_ids` and the ids of all their descendants."""
    tree = select(Department.id).where(Department.id.in_(department_ids)).cte(recursive=True)
    tree = tree.union(select(Department.id).join(tree, Department.parent_id == tree.c.id))
    return select(tree.c.id)
