"""The current language and its gettext catalogs.

Message ids are English. Every other language has a directory of .po files in `translations`, one per area.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Literal

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import Translations
from pydantic import BaseModel, ConfigDict

Language = Literal["en", "de"]
LANGUAGES: tuple[Language, ...] = ("en", "de")
CATALOG_DIRECTORY = Path(__file__).with_name("translations")

_language: ContextVar[Language] = ContextVar("language", default="en")


def get_language() -> Language:
    return _language.get()


def get_locale() -> str:
    """Return the Babel locale. English is British: the day precedes the month, and lists have no serial comma."""
    return {"en": "en_GB", "de": "de"}[get_language()]


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Set the current language for the duration of the context."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


def gettext(message: str) -> str:
    """Translate `message` into the current language.

    Call it as `_("It has {count} rows.").format(count=...)`, so that user input is never a format string.
    """
    return _load_translations(get_language()).gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return _load_translations(get_language()).ngettext(singular, plural, count)


_ = gettext


class LocalizedText(BaseModel):
    """A text in every supported language."""

    model_config = ConfigDict(frozen=True)

    en: str
    de: str

    @classmethod
    def from_callable(cls, render: Callable[[], str]) -> "LocalizedText":
        """Call `render` once per language and collect the texts."""
        texts: dict[str, str] = {}
        for language in LANGUAGES:
            with speaking(language):
                texts[language] = render()
        return cls(**texts)

    def __str__(self) -> str:
        return str(getattr(self, get_language()))


@cache
def _load_translations(language: Language) -> Translations:
    merged = Translations()
    for path in sorted((CATALOG_DIRECTORY / language).glob("*.po")):
        compiled = BytesIO()
        write_mo(compiled, read_po(BytesIO(path.read_bytes()), locale=language))
        merged.merge(Translations(BytesIO(compiled.getvalue())))
    return merged
