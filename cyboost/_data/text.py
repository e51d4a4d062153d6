"""What text spells: a gap, a number or a time. No locale is guessed."""

import math
import re
from datetime import datetime, time
from decimal import Decimal

_GAP_MARKS = {"", "?", "-", "na", "n/a", "#n/a", "<na>", "null", "none", "nan", "nat"}
_BOOLEANS = {"true": 1, "false": 0}
_MONTH = re.compile(r"\d{4}-\d\d")


def is_gap(text: str) -> bool:
    return text.strip().lower() in _GAP_MARKS


def parse_number(text: str) -> int | float | None:
    """The number as Python writes it, or a boolean. A whole number is exact at any size."""
    try:
        number = float(text)
    except ValueError:
        return _BOOLEANS.get(text.strip().lower())
    if "_" in text or math.isnan(number):  # 1_2 is a code, whatever float() makes of it
        return None
    return int(Decimal(text)) if 2**53 <= abs(number) < math.inf else number


def parse_datetime(text: str) -> datetime | None:
    """An ISO 8601 date, with or without a time. A month stands for its first day."""
    text = text.strip()
    try:
        return datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text)
    except ValueError:
        return None


def parse_time_of_day(text: str) -> time | None:
    """An ISO 8601 time with colons."""
    try:
        return time.fromisoformat(text.strip()) if text.lstrip()[2:3] == ":" else None
    except ValueError:
        return None
