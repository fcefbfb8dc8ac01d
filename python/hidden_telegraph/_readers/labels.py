"""What the words in a file say: names, units and a stated sampling interval."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "m": 1e-3, "": 1.0, "M": 1e6, "G": 1e9}
_PREFIXES |= dict.fromkeys("uµμ", 1e-6) | dict.fromkeys("kK", 1e3)
_SPELT = {"pico": "p", "nano": "n", "micro": "u", "milli": "m"}
_LONG_UNITS = {"min": 60.0, "minute": 60.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0, "day": 864e2}
_SIGNAL_UNIT = re.compile(
    r"([fpnuµμmkMG]?)(A|V|Hz|Ω|[Oo]hms?|S|W|N|m|K|T|rad)"
    r"|(?i:volts?|amps?|amperes?|deg|counts?|cps|a\.?u\.?|dBm?|%)"
)
_BRACKETED = re.compile(r"(.*?)[(\[（]([^()\[\]]*)[)\]）]")
_SUFFIXED = re.compile(r"(.*\w)(?: ?[/,] ?|_| in | )(\S+)")
_CAMEL_CASE = re.compile(r"(.*[a-z])([A-Z]\w*)")
_TIME_NAME = re.compile(
    r"t|(?:elapsed|relative|rel|unix|epoch|date)?time(?:s|stamps?|elapsed)?"
    r"|elapsed|date|clock|zeit|temps|tiempo|tempo"
)
_INTERVAL_KEY = re.compile(
    r"dt|delta[tx]|interval|xinc|hresolution|bin(?:width|time)"
    r"|(?:sampl(?:e|ing)|time|frame|x|wf)(?:interval|period|step|increment)"
)
_RATE_KEY = re.compile(
    r"(?:fs|sr|fps|sampledat|(?:sampl(?:e|ing)|frame|acquisition)(?:rate|freq(?:uency)?))(k?hz)?"
)
_THINNING_KEY = re.compile(r"(?:decimat(?:ed?|ion)|downsampl(?:ed?|ing))(?:factor|ratio|by)?")
_TIME_UNIT_KEY = re.compile(r"(?:time|dt|horizontal|h|x)units?(?:label)?")
_UNIT_KEY = re.compile(r"(?:vertical|v|y|signal)?units?(?:label)?")
_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_QUANTITY = re.compile(rf"{_NUMBER}(?: ?/ ?{_NUMBER})?[\s,;]*([^\d\s,;.][^\s,;]*)?[\s,;]*")

_DISAGREEING = "the file's settings disagree on it"
_UNREAD = "the file's setting is not one plain number with a known unit"


class Stated(NamedTuple):
    """What a file's settings say about its samples. `dt` and `start` are in `time_unit`."""

    dt: float | None = None
    time_unit: str | None = None
    unit: str | None = None
    start: float = 0.0
    # Whether `time_unit` is that of the interval alone, and so may not be that of the timestamps.
    is_implied: bool = False
    # Why there is no `dt`, though the settings speak of one.
    doubt: str | None = None


@lru_cache
def seconds_in(unit: str | None) -> float | None:
    """The length of a unit of time in seconds, or None if it is not one."""
    word = (unit or "").strip().casefold()
    if match := re.fullmatch(r"(pico|nano|micro|milli|[pnuμm]?)(?:s|secs?|seconds?)", word):
        return _PREFIXES[_SPELT.get(match[1], match[1])]
    return _LONG_UNITS.get(word.removesuffix("s"))


def conversion(unit: str, to: str) -> float | None:
    """How many of `to` make one `unit`, or None if they do not measure the same thing."""
    own, other = _SIGNAL_UNIT.fullmatch(unit), _SIGNAL_UNIT.fullmatch(to)
    if own and other and own[2] and own[2] == other[2]:
        return _PREFIXES[own[1]] / _PREFIXES[other[1]]
    if (seconds := seconds_in(unit)) and (per := seconds_in(to)):
        return seconds / per
    return 1.0 if unit == to else None


def measures_a_signal(unit: str | None) -> bool:
    """Whether it is a physical unit other than one of time, such as K or mV."""
    match = _SIGNAL_UNIT.fullmatch(unit or "")
    return bool(match and match[2] and not seconds_in(unit))


def in_seconds(length: float, unit: str | None) -> float:
    """A time in seconds if it has a unit of time, without the conversion's stray last digit."""
    return float(f"{length * seconds:.15g}") if (seconds := seconds_in(unit)) else length


def is_unit(text: str) -> bool:
    """Whether a cell holds nothing but a unit."""
    bracketed = _BRACKETED.fullmatch(text)
    return bool(not bracketed[1] if bracketed else _SIGNAL_UNIT.fullmatch(text) or seconds_in(text))


@lru_cache
def split_unit(label: str) -> tuple[str, str | None]:
    """Parts "I (pA)", "t/ms", "time_s", "TimeMs" or "time in µs" into a name and a unit."""
    label = label.strip()
    if match := _BRACKETED.fullmatch(label):
        return match[1].strip(" _"), match[2].strip() or None
    if (match := _SUFFIXED.fullmatch(label)) and is_unit(match[2]):
        return match[1], match[2]
    match = _CAMEL_CASE.fullmatch(label)
    if match and seconds_in(match[2]) and _TIME_NAME.fullmatch(_plain(match[1])):
        return match[1], match[2].lower()
    return label, label if len(label) > 1 and is_unit(label) else None


def duration(text: str, name: str) -> tuple[float, str | None]:
    """Parts "0.1 ms" into a positive number and its unit, which must be one of time."""
    length, unit = _quantity(text, name)
    if unit and not seconds_in(unit):
        raise ValueError(f"{name} must be in a unit of time, such as s, ms or us, not {unit!r}")
    return length, unit


@lru_cache
def is_time_name(label: str) -> bool:
    """Whether a column's name says that it holds times."""
    name, unit = split_unit(label)
    return bool(_TIME_NAME.fullmatch(_plain(name)) or (name == unit and seconds_in(unit)))


def is_setting(key: str) -> bool:
    """Whether `stated` understands this key."""
    name = _plain(split_unit(key)[0])
    return any(k.fullmatch(name) for k in (_INTERVAL_KEY, _RATE_KEY, _TIME_UNIT_KEY, _UNIT_KEY))


def stated(settings: Iterable[tuple[str, object]]) -> Stated:
    """The interval and units among a file's settings. An interval in doubt counts as none."""
    entries = [(*split_unit(key), _as_text(value)) for key, value in settings]
    values = {_plain(key): text for key, _, text in entries}
    intervals: list[tuple[float, str | None]] = []
    time_unit = unit = None
    is_unread = False
    for key, bracketed, text in entries:
        name, word = _plain(key), None if "," in text else text.strip() or None
        key_unit = bracketed or values.get(f"{name}unit") or values.get(f"{name}units")
        if _TIME_UNIT_KEY.fullmatch(name):
            time_unit = word
        elif _UNIT_KEY.fullmatch(name):
            unit = word
        try:
            if _INTERVAL_KEY.fullmatch(name):
                number, own_unit = _quantity(text, name)
                intervals.append((number, own_unit or key_unit))
            elif rate := _RATE_KEY.fullmatch(name):
                intervals.append((_period(text, key_unit or rate[1] or "Hz"), "s"))
        except ValueError:
            is_unread = True
    # LabVIEW names the axis's dimension, and means its SI unit.
    time_unit = time_unit or ("s" if values.get("xdimension") == "Time" else None)
    intervals = [(dt, own_unit or time_unit) for dt, own_unit in intervals]
    # A step in volts is not one in time.
    intervals = [(dt, u) for dt, u in intervals if not u or seconds_in(u) or not is_unit(u)]
    lengths = [in_seconds(*interval) for interval in intervals]
    if lengths and _agree(lengths, values):
        dt, dt_unit = max(intervals, key=lambda interval: interval[1] is not None)
        return Stated(dt, dt_unit, unit, is_implied=dt_unit != time_unit)
    with contextlib.suppress(KeyError, ValueError):
        # An oscilloscope may give its axis as a start and an increment, in seconds.
        dt, own_unit = _quantity(values["increment"], "increment")
        if not lengths and not own_unit and math.isfinite(start := float(values["start"])):
            return Stated(dt, time_unit or "s", unit, start)
    doubt = _DISAGREEING if lengths else _UNREAD if is_unread else None
    return Stated(None, time_unit, unit, doubt=doubt)


def _as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _agree(intervals: list[float], settings: dict[str, str]) -> bool:
    """Whether the intervals are one, and no other setting casts doubt on it."""
    for name, text in settings.items():
        with contextlib.suppress(ValueError):
            # The interval may be that from before the thinning, or from after it.
            if _THINNING_KEY.fullmatch(name) and _quantity(text, name)[0] != 1:
                return False
            # A bare "rate" need not be that of the samples, but nor need an interval beside it.
            if name == "rate":
                intervals = [*intervals, _period(text, "")]
    return max(intervals) <= 1.001 * min(intervals)


def _quantity(text: str, name: str) -> tuple[float, str | None]:
    if match := _QUANTITY.fullmatch(text.strip()):
        number = float(match[1]) / (float(match[2] or 1) or math.nan)
        if 0 < number < math.inf:
            return number, match[3] and match[3].strip("()[]")
    raise ValueError(f"{name} must be a positive number, with or without a unit, not {text!r}")


def _period(rate: str, default_unit: str) -> float:
    number, unit = _quantity(rate, "a rate")
    return 1 / number / _hertz_in(unit or default_unit)


def _hertz_in(unit: str) -> float:
    match = re.fullmatch(r"([mkKMG]?)(?i:hz|sps|fps|(?:1|s|sa|samples)/s(?:ec)?)", unit)
    if not match:
        raise ValueError(f"{unit} is not a unit of frequency")
    return _PREFIXES[match[1]]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.rpartition("/")[2].casefold())
