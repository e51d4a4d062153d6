"""Refusing amounts and dates in a spelling that would take a guess to read.

As categories they would lose their order, and nearly every later row would be of a new level.
"""

import re
from collections.abc import Collection, Mapping
from itertools import islice

from cyboost._data.levels import Level, natural_order
from cyboost._data.text import is_gap, parse_datetime, parse_number

MAX_ALWAYS_CATEGORIES = 8  # distinct values
MIN_ROWS = 5  # a value of fewer is rare
# Values serve as categories unless more than this fraction of the rows are in rare ones.
MAX_RARE_FRACTION = 0.25
# A column is of amounts or of dates if at most this fraction of its values are something else.
MAX_STRAY_FRACTION = 0.1
MAX_UNITS = 5  # with more, the words after the digits are names, as in addresses

_CURRENCY = r"(?:[A-Z]{0,3}[$¢£¥€₹₩₽₺₪₫฿] ?|(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|Rs\.?|kr\.?) ?)"
_DIGITS = (
    r"(?:\d{1,3}(?:[,.'\u2019\s]\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d*)(?:[.,]\d+)?(?:[eE][+-]?\d+)?"
)
_AMOUNT = re.compile(
    rf"(?=\D*\d)[(<>~+\-\u2212]?{_CURRENCY}?[+\-\u2212]?{_DIGITS}\s?(?P<unit>[^\d\s)\-][^\d)]{{0,11}})?[)\-]?"
)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:[+-]\d\d:?\d\d|[a-z]{1,4}))?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{1,2}([./-])\d{1,2}\1(?:\d{4}|\d\d)|\d{4}([./-])\d{1,2}\2\d{1,2}|\d{1,2}/\d{4}"
    rf"|(?:{_DAY}[ /-]?)?{_MONTH}[ /-]?(?:{_DAY},? )?(?:\d{{4}}|\d\d))"
    rf"(?:[ ,T]+{_CLOCK})?|{_CLOCK}",
    re.IGNORECASE,
)
_WORD = re.compile(rf"(?!{_CURRENCY}|{_MONTH}|mon|tue|wed|thu|fri|sat|sun)[a-z]", re.IGNORECASE)
_N_SAMPLED = 2000


def refuse_other_spellings(n_rows: Mapping[Level, int], holder: str) -> None:
    """Given each level's rows, of a column that is merely text."""
    counts = sorted(n_rows.values())[:-1]  # the commonest may be a zero that most rows have
    rare = sum(count for count in counts if count < MIN_ROWS)
    if len(n_rows) <= MAX_ALWAYS_CATEGORIES or rare <= MAX_RARE_FRACTION * sum(counts):
        return
    if _has_many_words(n_rows):
        return
    # Sorted, so that the sample owes nothing to the order of the rows.
    spread = sorted(n_rows, key=str)[:: -(-len(n_rows) // _N_SAMPLED)]
    sample = map(str, sorted(spread, key=natural_order))
    texts = [text.strip() for text in sample if not is_gap(text)]
    dates = [text for text in texts if _DATE.fullmatch(text)]
    amounts = [match for match in map(_AMOUNT.fullmatch, texts) if match]
    enough = max((1 - MAX_STRAY_FRACTION) * len(texts), 1)
    if len(dates) >= enough:
        found, kind = dates, "dates"
        remedy = "pandas.to_datetime(column, format=...), or write them as 2024-12-31"
    elif len(amounts) >= enough and len({match["unit"] for match in amounts}) <= MAX_UNITS:
        found, kind = [match[0] for match in amounts], "amounts"
        remedy = "the CSV reader's options for decimal marks, thousands and missing values"
    else:
        return
    strays = sorted(set(texts) - set(found))
    if strays and all(map(str.isdecimal, found)) and all(re.search(r"\d", s) for s in strays):
        return  # ids, some of them with letters
    shown = next((text for text in [*strays, *reversed(found)] if not _is_readable(text)), None)
    if shown is None:
        return  # ids that are too long for float64
    raise ValueError(
        f"{holder} holds {kind} as text, and {shown!r:.80} cannot be read "
        f"without a guess. Convert the column, for instance with {remedy}. If its values are "
        "only labels, give it a category dtype."
    )


def _has_many_words(levels: Collection[Level]) -> bool:
    """Whether a quarter start with letters as no date or amount does: a quick way out for ids."""
    words = filter(_WORD.match, map(str, levels))
    return next(islice(words, len(levels) // 4, None), None) is not None


def _is_readable(text: str) -> bool:
    return parse_number(text) is not None or parse_datetime(text) is not None
