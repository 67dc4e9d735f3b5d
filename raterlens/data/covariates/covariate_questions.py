"""Import problems and warnings for a covariate, enrolment or outcome column."""

from collections.abc import Sequence
from dataclasses import dataclass

from raterlens.data.layout.rows import Rows
from raterlens.data.limits import MAX_LEVELS
from raterlens.data.problems import Choice, ImportLog, ImportProblem, format_list, format_option, quote_text
from raterlens.data.questions import build_entry_choice, build_list_choice, build_question
from raterlens.language import _
from raterlens.number_formats import format_number


@dataclass(frozen=True)
class CovariateProblemReporter:
    name: str
    rows: Rows
    log: ImportLog
    max_missing_text_count: int

    def report_non_numeric_values(self, words: Sequence[str], may_be_categories: bool, requires_integers: bool) -> None:
        choices = [self._build_missing_choice(words)] if len(words) <= self.max_missing_text_count else []
        if may_be_categories:
            choices.append(build_list_choice(_("The column holds categories"), "categorical", [self.name]))
        if requires_integers:
            message = _("The column should hold whole numbers, but also has {values}").format(values=format_list(words))
        else:
            message = _("The column should hold numbers, but also has {values}").format(values=format_list(words))
        self._report_problem(message, words, _("How is the column to be read?"), choices)

    def report_possible_code(self, text: str) -> None:
        label = _("{value} is a real value").format(value=quote_text(text))
        valid_value_choice = build_entry_choice(label, "column_values", self.name, [text])
        message = _("{value} may be a code for a missing value").format(value=quote_text(text))
        prompt = _("What does {value} mean?").format(value=quote_text(text))
        self._report_problem(message, [text], prompt, [self._build_missing_choice([text]), valid_value_choice])

    def report_ambiguous_decimal(self, text: str) -> None:
        labels = {".": _("The point, as in 1,234.5"), ",": _("The comma, as in 1.234,5")}
        choices = [Choice(label=labels[mark], change={"decimal": mark}, option=f"--decimal={mark}") for mark in labels]
        message = _("{value} may have decimals or thousands").format(value=quote_text(text))
        self._report_problem(message, [text], _("Which sign stands before the decimals?"), choices)

    def report_too_many_levels(self, count: int) -> None:
        message = _("The column has {count} different values, but a covariate has at most {limit} categories")
        message = message.format(count=format_number(count), limit=MAX_LEVELS)
        remedy = _("Merge categories, write plain numbers without units, or leave the column out.")
        self.log.problems.append(ImportProblem(message=message, remedy=remedy, column=self.name))

    def warn_possible_code(self, text: str) -> None:
        self.log.add_warning(
            lambda: _(
                "{value} was read as a real value of {column}. If it means that the value is missing, "
                "declare it for this column."
            ).format(value=quote_text(text), column=quote_text(self.name)),
            format_option("column-missing", [text], self.name),
        )

    def warn_unit_suffix(self, example: str) -> None:
        self.log.add_warning(
            lambda: _(
                "Values of {column} such as {value} were read as categories. To have them read as numbers, "
                "remove the unit."
            ).format(value=quote_text(example), column=quote_text(self.name))
        )

    def warn_empty_column(self) -> None:
        self.log.add_warning(lambda: _("The column {column} has no value.").format(column=quote_text(self.name)))

    def _build_missing_choice(self, texts: Sequence[str]) -> Choice:
        label = _("Read {values} as missing").format(values=format_list(texts))
        return build_entry_choice(label, "column_missing", self.name, texts)

    def _report_problem(self, message: str, texts: Sequence[str], question: str, choices: list[Choice]) -> None:
        is_affected = self.rows.columns[self.name].match_predicate(set(texts).__contains__)
        if choices:
            problem = build_question(message, _("Correct the file, or choose:"), question, choices)
        else:
            problem = ImportProblem(message=message, remedy=_("Correct the file."))
        self.log.problems.append(problem.with_cells(self.rows.get_cells(self.name, is_affected)))
