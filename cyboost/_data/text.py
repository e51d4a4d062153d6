"""What text spells: a gap, a number or a time. No locale is guessed."""

import math
import re
import string
from datetime import datetime, timedelta
from decimal import Decimal

_GAP_MARKS = {"", "?", "-", "na", "n/a", "#n/a", "<na>", "null", "none", "nan", "nat"}
_BOOLEANS = {"true": 1, "false": 0}
_NO_NUMBER_STARTS = set(string.ascii_letters) - set("finFINtT")
_MONTH = re.compile(r"\d{4}-\d\d")
# As Python and pandas print a timedelta, which is what Dask makes of a column of them.
_TIMEDELTA = re.compile(r"(?:(-?\d{1,8}) days?,? \+?)?(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")


def is_gap(text: str) -> bool:
    return text.strip().lower() in _GAP_MARKS


def parse_number(text: str) -> int | float | None:
    """The number as Python writes it, or a boolean. A whole number is exact at any size."""
    if text[:1] in _NO_NUMBER_STARTS:  # far quicker than an exception
        return None
    try:
        number = float(text)
    except ValueError:
        return _BOOLEANS.get(text.strip().lower())
    if "_" in text or math.isnan(number):  # 1_2 is a code, whatever float() makes of it
        return None
    if math.isinf(number):
        return number if "inf" in text.lower() else None  # 7E999 is a code too
    return int(Decimal(text)) if abs(number) >= 2**53 else number


def parse_datetime(text: str) -> datetime | None:
    """An ISO 8601 date, with or without a time. A month stands for its first day."""
    text = text.strip().removesuffix(" UTC")  # which a time without a zone counts as
    try:
        return datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text)
    except ValueError:
        return None


def parse_duration(text: str) -> timedelta | None:
    """Hours, minutes and perhaps seconds, with colons, after any number of whole days."""
    if not (match := _TIMEDELTA.fullmatch(text.strip())):
        return None
    days, hours, minutes, seconds = match.groups("0")
    microseconds = int(Decimal(seconds) * 10**6)
    return timedelta(int(days), hours=int(hours), minutes=int(minutes), microseconds=microseconds)
