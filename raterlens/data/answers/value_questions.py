"""Import problems for individual values: typos and suspected no-answer codes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from raterlens.data.answers.item_answers import ItemAnswers
from raterlens.data.answers.typos import guess_answers
from raterlens.data.cells import normalize_answer, parse_number
from raterlens.data.limits import MAX_CATEGORIES
from raterlens.data.problems import Choice, ImportProblem, ImportQuestion, format_list, format_option, quote_text
from raterlens.data.questions import build_item_choice
from raterlens.language import _
from raterlens.number_formats import format_number

COMMON_CODE_PATTERN = re.compile(r"-([1789]|66|77|88|9+[789])|9|66|77|88|9+[789]")
MAX_QUESTION_COUNT = 50  # per-value questions; the remaining values form one problem


@dataclass(frozen=True)
class SuspectedCode:
    """A number in an item's answers that may be a no-answer code or a typo."""

    number: int
    item: ItemAnswers
    reason: str
    may_be_category: bool = True

    @property
    def text(self) -> str:
        """The number in the file's notation, including the item's offset."""
        return str(self.number + self.item.offset)


@dataclass(frozen=True)
class UnparsedValue:
    text: str
    item: ItemAnswers
    categories: Sequence[str]  # the item's valid answers, which are the candidates for `text`


def build_code_problems(suspected_codes: Sequence[SuspectedCode], items: Sequence[ItemAnswers]) -> list[ImportProblem]:
    """Return one problem for each distinct number in `suspected_codes`, across all items."""
    problems = []
    for text in sorted({code.text for code in suspected_codes}, key=int):
        occurrences = [code for code in suspected_codes if code.text == text]
        first = occurrences[0]
        suspected_texts = {code.text for code in suspected_codes if code.item is first.item}
        categories = [category for category in first.item.category_texts if category not in suspected_texts]
        question = _build_recode_question(text, [code.item for code in occurrences], categories, items)
        question.text = _("What does {value} mean?").format(value=text)
        if first.may_be_category and abs(first.number) <= MAX_CATEGORIES:
            numbers = sorted({code.number for code in occurrences})
            label, option = (_("{number} is a category"), format_option("not-missing", list(map(str, numbers))))
            choice = Choice(label=label.format(number=text), change={"not_missing": numbers}, option=option)
            question.choices.insert(1, choice)
        problem = ImportProblem(
            message=_("{number} may be a no-answer code or a typo: {reason}").format(number=text, reason=first.reason),
            remedy=_("Say what it means:") if first.may_be_category else _("Correct it or the range, or declare it:"),
            question=question,
        )
        cells = [group for code in occurrences for group in code.item.find_cells(numbers=[code.number])]
        problems.append(problem.with_cells(cells))
    return problems


def build_value_problems(values: Sequence[UnparsedValue], items: Sequence[ItemAnswers]) -> list[ImportProblem]:
    """Return one problem for each distinct normalized text in `values`, across all items."""
    by_key: dict[str, list[UnparsedValue]] = defaultdict(list)
    for value in values:
        by_key[normalize_answer(value.text)].append(value)
    groups = list(by_key.values())
    problems = [_build_value_problem(group, items) for group in groups[:MAX_QUESTION_COUNT]]
    if others := groups[MAX_QUESTION_COUNT:]:
        message = _("{count} further values cannot be read").format(count=format_number(len(others)))
        problem = ImportProblem(message=message, remedy=_("Correct the file."))
        problems.append(_attach_cells(problem, [value for group in others for value in group]))
    return problems


def _attach_cells(problem: ImportProblem, values: Sequence[UnparsedValue]) -> ImportProblem:
    items = {value.item.name: value.item for value in values}
    texts = {name: [value.text for value in values if value.item is item] for name, item in items.items()}
    return problem.with_cells([group for name in items for group in items[name].find_cells(texts=texts[name])])


def _build_value_problem(values: Sequence[UnparsedValue], items: Sequence[ItemAnswers]) -> ImportProblem:
    item, text = values[0].item, values[0].text
    number, categories = parse_number(text), values[0].categories
    if label := item.get_label(text):
        message = _("The answer {value} is labelled {label}")
    elif item.options.labels or any(parse_number(category) is None for category in categories):
        message = _("The answer {value} is none of the labels {labels}")
    elif number is None:
        message = _("The answer {value} is not a number")
    elif number.is_integer():
        message = _("The answer {value} is too large for a category")
    else:
        message = _("The answer {value} is not a whole number")
    problem = ImportProblem(
        message=message.format(value=quote_text(text), label=quote_text(label), labels=format_list(categories)),
        remedy=_("Correct it, say what it means, or list it with the other categories as a label:"),
        option="--recode or --labels",
        question=_build_recode_question(text, [value.item for value in values], categories, items),
    )
    return _attach_cells(problem, values)


def _build_recode_question(
    text: str, affected_items: Sequence[ItemAnswers], categories: Sequence[str], items: Sequence[ItemAnswers]
) -> ImportQuestion:
    """Return a question that offers "no answer" and each of `categories` for `text` in `affected_items`."""
    names = list(dict.fromkeys(item.name for item in affected_items))
    # If other items have `text` as a category, restrict the change to the affected items.
    item_names = names if any(item.has_category(text) for item in items if item.name not in names) else []
    is_code = affected_items[0].is_no_answer(text) or COMMON_CODE_PATTERN.fullmatch(normalize_answer(text))
    is_max_plus_one = (parse_number(text) or 0) - 1 in map(parse_number, categories[-1:])  # such as 11 after 10
    guesses = [] if is_code or is_max_plus_one else guess_answers(text, categories)
    return ImportQuestion(
        text=_("What does {value} mean?").format(value=quote_text(text)),
        choices=[
            *(_build_recode_choice(text, guess, item_names) for guess in guesses),
            _build_recode_choice(text, None, item_names),
        ],
        other_choices=[_build_recode_choice(text, other, item_names) for other in categories if other not in guesses],
    )


def _build_recode_choice(text: str, answer: str | None, item_names: Sequence[str]) -> Choice:
    """Return the choice that recodes `text` to `answer`, or to no answer if `answer` is None.

    The change applies to `item_names`, or to all items if that is empty.
    """
    value: object
    if answer is None:
        field, entry, value = "missing", text, [text]
        label = _("{value} means no answer in {items}") if item_names else _("{value} means no answer")
    else:
        field, entry, value = "recode", f"{text}={answer}", {text: answer}
        label = _("{value} means {answer} in {items}") if item_names else _("{value} means {answer}")
    label = label.format(value=quote_text(text), answer=quote_text(answer), items=format_list(item_names))
    if item_names:
        return build_item_choice(label, item_names, field, value, [entry])
    return Choice(label=label, change={field: value}, option=format_option(field, [entry]))
