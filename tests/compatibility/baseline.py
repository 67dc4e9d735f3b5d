"""Access to the fixtures and manual samples recorded at commit 52adc58."""

import tomllib
from pathlib import Path

ARCHIVE = Path(__file__).with_name("52adc58.tar.xz")  # see make_fixtures.py
SAMPLES = tomllib.loads(Path(__file__).with_name("manual_samples.toml").read_text(encoding="utf-8"))


def list_sample_versions(name: str, current_text: str) -> list[str]:
    """Return the current text of a sample, followed by the text at 52adc58 if that differs."""
    return list(dict.fromkeys([current_text, SAMPLES[name]]))
