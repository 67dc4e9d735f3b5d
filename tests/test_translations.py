"""Every message of the product has one German translation, with the same placeholders and markup."""

import re
from collections import defaultdict

import pytest

from raterlens.presentation.wording.words import Words
from tests.messages import ROOT, extract_messages, iter_catalog_entries, list_source_files

# Each language may use a different inflection of a data set's nouns, so {words.x} counts as {words}.
PLACEHOLDER = re.compile(r"\{\w*|%\(\w+\)\w|</?\w+")


@pytest.fixture(scope="module")
def source_messages():
    return {message: path for path in list_source_files() for message in extract_messages(path)}


@pytest.fixture(scope="module")
def catalog_entries():
    return list(iter_catalog_entries())


def get_plural_forms(message):
    return (message,) if isinstance(message, str) else tuple(message)


def find_placeholders(text):
    return set(PLACEHOLDER.findall(text))


def test_every_message_has_a_german_translation(source_messages, catalog_entries):
    translated = {message for _, message, german in catalog_entries if all(get_plural_forms(german))}
    assert {path.suffix for path in source_messages.values()} == {".py", ".html"}
    assert [
        (str(path.relative_to(ROOT)), message) for message, path in source_messages.items() if message not in translated
    ] == []


def test_no_catalog_entry_is_unused(source_messages, catalog_entries):
    assert [(catalog, message) for catalog, message, _ in catalog_entries if message not in source_messages] == []


def test_no_message_has_two_translations(catalog_entries):
    versions = defaultdict(dict)
    for catalog, message, german in catalog_entries:
        versions[message][german] = catalog
    assert {message: translations for message, translations in versions.items() if len(translations) > 1} == {}


def test_a_translation_has_the_placeholders_of_its_message(catalog_entries):
    def has_placeholder_mismatch(message, german):
        # The singular of either language may spell out its count.
        allowed = set().union(*map(find_placeholders, get_plural_forms(message)))
        return (
            len(get_plural_forms(german)) != len(get_plural_forms(message))
            or find_placeholders(get_plural_forms(german)[-1]) != find_placeholders(get_plural_forms(message)[-1])
            or not find_placeholders(get_plural_forms(german)[0]) <= allowed
        )

    assert [entry for entry in catalog_entries if has_placeholder_mismatch(*entry[1:])] == []


def test_word_form_placeholders_are_attributes_of_words(catalog_entries):
    texts = [
        text for _, message, german in catalog_entries for text in get_plural_forms(message) + get_plural_forms(german)
    ]
    word_forms = {form for text in texts for form in re.findall(r"\{words\.(\w+)", text)}
    assert word_forms
    assert all(isinstance(getattr(Words(), form), str) for form in word_forms)


@pytest.mark.slow
def test_no_message_of_a_template_has_a_bare_percent_sign(catalog_entries):
    """Jinja formats every message with the % operator, which raises on a bare percent sign."""
    in_templates = {
        message for path in list_source_files() if path.suffix == ".html" for message in extract_messages(path)
    }
    texts = [
        text
        for _, message, german in catalog_entries
        if message in in_templates
        for text in get_plural_forms(message) + get_plural_forms(german)
    ]
    assert [text for text in texts if "%" in re.sub(r"%\(\w+\)\w|%%", "", text)] == []
