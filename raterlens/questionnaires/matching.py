"""Matching of a file's columns with known questions, and of the file with a known questionnaire."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from raterlens.data import ColumnProfile, RatingsPreview, get_question_text, is_bare_code, normalize_name
from raterlens.data.lexicon.role_names import normalize_words
from raterlens.questionnaires.catalog import Catalog, Question, Questionnaire, QuestionnaireVersion

MIN_SHARED_FRACTION = 0.5  # of the questions of the smaller of a file and a version


@dataclass(frozen=True)
class VersionMatch:
    questionnaire: Questionnaire
    version: QuestionnaireVersion
    questions: dict[str, Question]  # by column; includes questions of other questionnaires with the same text
    new_columns: list[ColumnProfile]  # with answers, and in no version of the questionnaire
    absent_questions: list[Question]  # of the version
    is_by_code: bool  # most columns were matched by a bare code

    @property
    def difference_count(self) -> int:
        return len(self.new_columns) + len(self.absent_questions)


def match_by_text(profiles: Sequence[ColumnProfile], questions: Iterable[Question]) -> dict[str, Question]:
    """Return by column the question with the same wording, ignoring numbering, case and punctuation."""
    wordings = [(question, _get_wordings(question)) for question in questions]
    matches: dict[str, Question] = {}
    worded = [profile for profile in profiles if not is_bare_code(profile.text)]
    # Where several columns have one wording, such as "Comments" after each section, the header decides.
    for needs_header in (True, False):
        used_names = {question.name for question in matches.values()}
        for profile in [profile for profile in worded if profile.name not in matches]:
            key = _get_wording_key(profile.text)
            candidates = [entry for entry, keys in wordings if key in keys and entry.name not in used_names]
            candidates = [entry for entry in candidates if not needs_header or has_header(entry, profile.name)]
            if candidates:  # after a change of its range, a wording denotes the latest question
                matches[profile.name] = candidates[-1]
                used_names.add(candidates[-1].name)
    return matches


def match_version(
    file: RatingsPreview, catalog: Catalog, questionnaire: Questionnaire, version: QuestionnaireVersion
) -> VersionMatch:
    """Compare the columns of `file` with the questions of `version`."""
    questions = [catalog.questions[name] for name in version.questions if name in catalog.questions]
    family_names = {name for other in questionnaire.versions for name in other.questions}
    others = [question for question in catalog.questions.values() if question.name not in version.questions]
    matches: dict[str, Question] = {}

    def add_matches(
        match: Callable[[list[ColumnProfile], list[Question]], dict[str, Question]], candidates: list[Question]
    ) -> int:
        used_names = {question.name for question in matches.values()}
        unmatched = [profile for profile in file.profiles if profile.name not in matches]
        added = match(unmatched, [question for question in candidates if question.name not in used_names])
        matches.update(added)
        return len(added)

    add_matches(match_by_text, questions)
    add_matches(match_by_text, others)
    code_count = add_matches(_match_by_code, questions)
    code_count += add_matches(_match_by_code, [question for question in others if question.name in family_names])
    matched_names = {question.name for question in matches.values()}
    mapping, ignored_columns = version.mapping, find_ignored_columns(file, questionnaire)
    role_keys = set(map(normalize_name, [*mapping.id_columns, *mapping.target_name, *mapping.detail_columns]))
    role_keys.update(map(normalize_name, [*mapping.covariate_columns, *filter(None, [mapping.enrolment])]))
    new_columns = [
        profile
        for profile in file.profiles
        if profile.kind and normalize_name(profile.name) not in role_keys and profile.name not in ignored_columns
        if profile.name not in matches or matches[profile.name].name not in family_names
    ]
    # An ignored column stays ignored, even if another questionnaire uses its question.
    matches = {
        profile.name: matches[profile.name]
        for profile in file.profiles
        if profile.name in matches
        if matches[profile.name].name in version.questions or profile.name not in ignored_columns
    }
    absent = [question for question in questions if question.name not in matched_names]
    return VersionMatch(questionnaire, version, matches, new_columns, absent, 2 * code_count > len(matches))


def find_closest_version(file: RatingsPreview, catalog: Catalog) -> VersionMatch | None:
    """Return the version that `file` has, or else the closest one of which it may be a revision, or None.

    A file is no revision of a questionnaire for other types of course, nor of one with another team layout.
    """
    matches = [
        match_version(file, catalog, questionnaire, version)
        for questionnaire in catalog.questionnaires
        for version in reversed(questionnaire.versions)
    ]
    candidates = []
    for match in matches:
        shared_count = len(match.version.questions) - len(match.absent_questions)
        smaller_count = shared_count + min(len(match.absent_questions), len(match.new_columns))
        is_similar = shared_count >= max(1, MIN_SHARED_FRACTION * smaller_count)
        is_same_use = is_for_same_courses(file, match.questionnaire)
        is_same_layout = file.has_teacher_blocks == match.questionnaire.is_for_teams
        if is_similar and (not match.difference_count or (is_same_use and is_same_layout)):
            candidates.append(((match.difference_count, not is_same_use, _count_range_mismatches(file, match)), match))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def is_for_same_courses(file: RatingsPreview, questionnaire: Questionnaire) -> bool:
    """Return whether `file` and `questionnaire` have a course type in common, or either has none."""
    types, known_types = (set(map(normalize_name, names)) for names in (file.course_types, questionnaire.course_types))
    return not (types and known_types) or not types.isdisjoint(known_types)


def find_ignored_columns(file: RatingsPreview, questionnaire: Questionnaire) -> set[str]:
    """Return the columns of `file` that the user has left out of a file of `questionnaire`."""
    keys, item_keys = set[str](), set[str]()
    for mapping in (version.mapping for version in questionnaire.versions):
        keys.update(map(normalize_name, mapping.ignored_columns))
        if mapping.items and not mapping.questionnaire:
            # The mapping screen records that as an unused known column. Version 0.1.0 could store nothing but items.
            sources = [source for columns in mapping.merged_columns.values() for source in columns]
            used_keys = set(map(normalize_name, [*mapping.items, *mapping.questions, *sources]))
            (keys if mapping.questions else item_keys).update(
                set(map(normalize_name, mapping.known_columns)) - used_keys
            )
    item_keys |= keys
    return {
        profile.name
        for profile in file.profiles
        if normalize_name(profile.name) in (item_keys if profile.kind == "scale_item" else keys)
    }


def has_header(question: Question, header: str) -> bool:
    return normalize_name(header) in map(normalize_name, question.headers)


def compute_similarity(profile: ColumnProfile, question: Question) -> float:
    """Return the similarity of two wordings, from 0 to 1. It is 1 for the same header, else 0 for a bare code."""
    if has_header(question, profile.name):
        return 1.0
    if is_bare_code(profile.text) or is_bare_code(question.text):
        return 0.0
    return SequenceMatcher(None, normalize_words(profile.text[:300]), normalize_words(question.text[:300])).ratio()


def _count_range_mismatches(file: RatingsPreview, match: VersionMatch) -> int:
    """Count the items whose highest answer differs from the known one, to rank otherwise equal versions."""
    return sum(
        max(profile.number_counts) != question.scale_range[1]
        for profile in file.profiles
        if profile.number_counts and (question := match.questions.get(profile.name)) and question.scale_range
    )


def _match_by_code(profiles: Sequence[ColumnProfile], questions: Sequence[Question]) -> dict[str, Question]:
    """Return by column the question with the same header, if the column or the question has no wording."""
    matches: dict[str, Question] = {}
    used_names, by_header = set(), defaultdict(list)
    for question in questions:
        for header in question.headers:
            by_header[normalize_name(header)].append(question)
    for profile in profiles:
        candidates = [
            question for question in by_header[normalize_name(profile.name)] if question.name not in used_names
        ]
        if candidates and (is_bare_code(profile.text) or all(map(is_bare_code, candidates[-1].headers))):
            matches[profile.name] = candidates[-1]
            used_names.add(candidates[-1].name)
    return matches


def _get_wordings(question: Question) -> set[str]:
    return {_get_wording_key(get_question_text(text)) for text in (question.text, *question.headers)}


def _get_wording_key(text: str) -> str:
    return normalize_words(text) or text
