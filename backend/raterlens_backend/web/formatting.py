"""Localized dates, durations, field labels and role names for the pages."""

from datetime import date, datetime

from babel.dates import format_date, format_datetime

from raterlens.language import _, get_language, ngettext
from raterlens_backend.viewers import Role

DATE_PATTERNS = {"en": "d MMM y", "de": "dd.MM.y"}


def get_field_labels() -> dict[str, str]:
    """Return the translated label of each form field, by field name."""
    return {
        "interval": _("Interval level"),
        "seed": _("Seed"),
        "prior_scale": _("Prior scale (above 1 is wider)"),
        "budget": _("Gradient evaluations per model"),
        "refits": _("Exact refits where Pareto k is high"),
        "selection": _("Allow for lenient raters choosing whom they rate"),
        "counts": _("Your plan"),
        "goal": _("Your goal"),
        "cut": _("Compare with a score"),
        "targets": _("Size"),
        "reliabilities": _("Reliabilities"),
        "replications": _("Studies per combination"),
        "minimum_raters": _("Fewest raters per figure"),
        "follow_up_level": _("Worse than"),
        "follow_up_probability": _("Probability (percent)"),
        "follow_up_response_rate": _("Response rate below (percent)"),
        "title": _("Title for readers"),
        "delete_on": _("Delete automatically on (empty for never)"),
        "days": _("Days until it expires"),
        "email": _("E-mail address"),
        "name": _("Name"),
        "role": _("Role"),
        "staff_id": _("Staff id"),
        "spellings": _("Other spellings"),
        "units": _("Departments"),
        "target_word": _("Word for who was rated"),
        "encoding": _("Encoding"),
    }


def get_role_names() -> dict[Role, str]:
    return {"teacher": _("Teacher"), "dean": _("Dean"), "analyst": _("Analyst"), "admin": _("Admin")}


def format_day(day: date) -> str:
    return format_date(day, DATE_PATTERNS[get_language()], locale=get_language())


def format_utc_time(timestamp: datetime) -> str:
    """Format `timestamp` in UTC. In the browser, times.js replaces the text with local time."""
    pattern = DATE_PATTERNS[get_language()] + ", HH:mm 'UTC'"
    return format_datetime(timestamp, pattern, locale=get_language())


def format_duration(seconds: float) -> str:
    """Format `seconds` as an approximate number of minutes or hours."""
    if seconds < 55:
        return _("less than a minute")
    minutes, hours = round(seconds / 60), round(seconds / 3600)
    if minutes < 90:
        return ngettext("about {count} minute", "about {count} minutes", minutes).format(count=minutes)
    return ngettext("about {count} hour", "about {count} hours", hours).format(count=hours)
