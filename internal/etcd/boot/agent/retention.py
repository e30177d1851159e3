"""Snapshot names, and which snapshots to keep."""

from __future__ import annotations

import calendar
import re
import time

STAMP = "%Y%m%dT%H%M%SZ"
NAME = re.compile(r"\d{8}T\d{6}Z-r\d+-[a-z-]+\.db")
# The state that a restore is about to discard. It is there to be asked for by name.
BEFORE_RESTORE = "before-restore"


def name(now: float, revision: int, reason: str) -> str:
    return f"{time.strftime(STAMP, time.gmtime(now))}-r{revision}-{reason}.db"


def taken(snapshot: str) -> float:
    return calendar.timegm(time.strptime(snapshot[:16], STAMP))


def regular(names: list[str]) -> list[str]:
    """The snapshots that `latest` chooses from, oldest first. Other objects are not ours."""
    return sorted(n for n in names if NAME.fullmatch(n) and not n.endswith(f"-{BEFORE_RESTORE}.db"))


def expired(names: list[str], recent: int, hourly: int, daily: int) -> list[str]:
    """Keeps the newest snapshots, and the newest of each of the last hours and days that have one.

    The clock plays no part, so a time without snapshots thins nothing.
    """
    newest_first = regular(names)[::-1]
    keep = set(newest_first[: max(recent, 1)])
    for width, count in ((len("20060102T15"), hourly), (len("20060102"), daily)):
        periods: dict[str, str] = {}
        for snapshot in newest_first:
            periods.setdefault(snapshot[:width], snapshot)
        keep.update(list(periods.values())[:count])
    undo = sorted(n for n in names if NAME.fullmatch(n) and n not in newest_first)
    return sorted([n for n in newest_first if n not in keep] + undo[:-3])
