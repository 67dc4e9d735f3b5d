"""The institution's settings for comments: whether review is required, who reads them, and the words to flag."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from raterlens.data import normalize_text
from raterlens.language import _
from raterlens_backend.comments.flagging import compile_flag_pattern
from raterlens_backend.comments.stale_exports import delete_stale_exports
from raterlens_backend.storage.comment_tables import CommentSettingsRow, CommentText
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.store import Store

SETTINGS_ID = "settings"
MAX_FLAG_WORD_COUNT = 1000
MAX_FLAG_WORD_LENGTH = 100


class CommentSettings(BaseModel):
    model_config = ConfigDict(from_attributes=True, extra="forbid")

    requires_review: bool = Field(False, description="If false, readers also get unreviewed comments without a flag")
    deans_may_read: bool = Field(False, description="Whether deans read the comments in their teachers' reports")
    flag_words: list[Annotated[str, Field(max_length=MAX_FLAG_WORD_LENGTH)]] = Field(
        [],
        max_length=MAX_FLAG_WORD_COUNT,
        description="Whole words or phrases, in any case. A * at the start or end stands for any letters",
    )

    @field_validator("flag_words")
    @classmethod
    def _normalize_words(cls, words: list[str]) -> list[str]:
        words = ["".join(filter(str.isprintable, normalize_text(word))) for word in words]
        for word in filter(None, words):
            if not word.strip("* "):
                raise ValueError(_("A * needs letters before or after it."))
        return list(dict.fromkeys(filter(None, words)))


def read_comment_settings(session: Session) -> CommentSettings:
    row = session.get(CommentSettingsRow, SETTINGS_ID)
    return CommentSettings.model_validate(row) if row else CommentSettings()


def load_comment_settings(store: Store) -> CommentSettings:
    with store.transaction() as session:
        return read_comment_settings(session)


def change_comment_settings(store: Store, changes: CommentSettings) -> CommentSettings:
    """Store the fields that are set in `changes`, and flag all comments again if the words have changed."""
    with store.transaction() as session:
        lock_directory(session)  # an import holds it while it flags its comments
        previous = read_comment_settings(session)
        settings = previous.model_copy(update=changes.model_dump(exclude_unset=True))
        session.merge(CommentSettingsRow(id=SETTINGS_ID, **settings.model_dump()))
        if (settings.requires_review, settings.flag_words) != (previous.requires_review, previous.flag_words):
            delete_stale_exports(session)
        if settings.flag_words != previous.flag_words:
            pattern = compile_flag_pattern(settings.flag_words)
            comments = session.execute(select(CommentText.id, CommentText.search_text, CommentText.is_flagged))
            flags = [
                {"id": key, "is_flagged": not was_flagged}
                for key, text, was_flagged in comments
                if bool(pattern.search(text)) != was_flagged
            ]
            session.execute(update(CommentText), flags)
    return settings
