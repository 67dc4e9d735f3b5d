"""The authenticated user, and the records that determine which released results they may read."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["admin", "analyst", "dean", "teacher"]


@dataclass(frozen=True)
class Viewer:
    name: str
    role: Role
    person_id: str | None = None  # of a teacher, or of a dean who also teaches
    department_ids: tuple[str, ...] = ()  # a dean's departments, without their descendants

    @property
    def is_office(self) -> bool:
        return self.role in ("admin", "analyst")
