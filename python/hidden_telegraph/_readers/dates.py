"""Dates and clock times in text."""

from __future__ import annotations

import re
import warnings
from typing import Any

import pandas as pd

from .._errors import DataError

_ASK = "state the form with --date-format (`date_format=`), such as '%d/%m/%Y %H:%M:%S.%f'"


def parse_dates(cells: list[str], clock: list[str] | None, form: str | None) -> pd.Index[Any]:
    """A column of dates, with the column of clock times that follows it, if there is one."""
    if "" in cells or not cells:
        raise DataError(f"the timestamp at index {[*cells, ''].index('')} is missing")
    text = pd.Series(cells, dtype=object)
    first = text[0].strip()
    if clock is not None and ":" not in first:
        text = text + " " + pd.Series(clock, dtype=object)
    if "," in text[0] + text[len(text) // 2] + text[len(text) - 1] and "," not in (form or ""):
        text = text.str.replace(",", ".")
    if form:
        return _complete(text, _in_form(text, form))
    if re.fullmatch(r"\d+:\d\d", first):
        raise DataError(f"{first!r} could be hours and minutes or minutes and seconds; {_ASK}")
    if re.fullmatch(r"\d+:\d\d[.,]\d+", first):
        return _complete(text, pd.to_timedelta("0:" + text.str.strip(), errors="coerce"))
    if re.fullmatch(r"(\d+ days? )?[\d:.,]+:[\d.,]+", first):
        times = pd.to_timedelta(text, errors="coerce")
        # A clock starts again at midnight.
        days = (times.diff() < -pd.Timedelta(hours=23)).cumsum()
        return _complete(text, times + pd.to_timedelta(days, unit="D"))
    if re.match(r"\d{4}[-/.]\d", first):
        return _complete(text, _in_form(text, "ISO8601"))
    return _day_or_month_first(text)


def _in_form(text: pd.Series[Any], form: str) -> pd.Series[Any]:
    zoned = bool(re.search(r":\d\d[\d.]* ?(Z|UTC|[-+]\d\d:?\d\d)$", text[0]))
    try:
        dates = pd.to_datetime(text, format=form, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise DataError(f"the dates cannot be read: {error}") from None
    if form != "ISO8601" and "%S" in form and dates.isna().any():
        # Whole seconds are often printed without their fraction.
        other = form.replace("%S.%f", "%S") if "%f" in form else form.replace("%S", "%S.%f")
        dates = dates.fillna(pd.to_datetime(text, format=other, errors="coerce", utc=zoned))
    return dates


def _day_or_month_first(text: pd.Series[Any]) -> pd.Index[Any]:
    """Both orders are tried; they may both fit if they give the same intervals."""
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        # The guess knows a twelve-hour clock only in the morning.
        first = re.sub(r"\b\d\d?(:\S+ ?)[AP]M$", r"11\1AM", text[0].strip())
        forms = [guess_datetime_format(first, dayfirst=order) for order in (True, False)]
    readings = [_in_form(text, form) for form in dict.fromkeys(forms) if form]
    if not readings:
        raise DataError(f"the form of the date {text[0]!r} is not known; {_ASK}")
    whole = [pd.Index(dates) for dates in readings if dates.notna().all()]
    if len(whole) < 2 or whole[0].equals(whole[1]):
        return whole[0] if whole else _complete(text, readings[0])
    elapsed: list[pd.Index[Any]] = [dates - dates[0] for dates in whole]
    if not elapsed[0].equals(elapsed[1]):
        raise DataError(f"{text[0]!r} could have the day or the month first; {_ASK}")
    return elapsed[0]


def _complete(text: pd.Series[Any], dates: pd.Series[Any]) -> pd.Index[Any]:
    if dates.isna().any():
        index = int(dates.isna().argmax())
        raise DataError(f"the timestamp {text[index]!r} at index {index} is not a date; {_ASK}")
    whole: pd.Index[Any] = pd.Index(dates)
    return whole
