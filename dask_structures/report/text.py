"""Names and numbers as a reader should see them."""

import math
import re

# Controls, surrogates, the escapes of names that are not UTF-8, and marks that reorder text.
_UNSHOWABLE = re.compile(
    "[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff\U00100000-\U0010ffff]"
)


def shown(text: object, limit: int = 160) -> str:
    """On one line, and without its middle if it is too long."""
    whole = _UNSHOWABLE.sub(lambda found: ascii(found.group())[1:-1], str(text))
    if len(whole) <= limit:
        return whole
    start = limit // 3
    return f"{whole[:start]}…{whole[start + 1 - limit :]}"


def counted(count: int, noun: str = "image") -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def percent(share: float) -> str:
    return "\N{EN DASH}" if math.isnan(share) else f"{share:.1%}"


def decimal(value: float, digits: int = 3) -> str:
    return "\N{EN DASH}" if math.isnan(value) else f"{value:,.{digits}f}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def byte_size(count: float) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 4)
    return f"{count / 1000**power:,.{int(power > 0)}f} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
