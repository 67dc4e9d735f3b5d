"""Find the office's flag words in comments."""

import re
from collections import defaultdict
from collections.abc import Iterable


def compile_flag_pattern(words: Iterable[str]) -> re.Pattern[str]:
    """Return a case-insensitive pattern that matches any of `words` as a whole word, or nothing if there are none.

    A leading or trailing `*` matches the rest of a word.
    """
    # Grouping by the first character avoids trying each of many words at each position.
    suffixes = defaultdict(list)
    for word in sorted(words, key=len, reverse=True):  # a phrase takes precedence over its first word
        first, *others = map(_convert_token, re.findall(r"ss|\s+|.", word.strip("* ").casefold()))
        prefix = r"\w*" + first if word.startswith("*") else first
        suffixes[prefix].append("".join(others) + (r"\w*" if word.endswith("*") else ""))
    branches = "|".join(f"{prefix}(?:{'|'.join(alternatives)})" for prefix, alternatives in suffixes.items())
    return re.compile(rf"(?<!\w)(?:{branches})(?!\w)" if branches else "(?!)", re.IGNORECASE)


def split_flagged_text(pattern: re.Pattern[str], text: str) -> list[str]:
    """Split `text` into parts, of which those at odd indices match `pattern`."""
    return re.split(f"({pattern.pattern})", text, flags=pattern.flags)


def _convert_token(token: str) -> str:
    return "(?:ss|ß)" if token == "ss" else r"\s+" if token.isspace() else re.escape(token)
