"""Number formats that show a code with its zeros, such as 00000-000 for a postcode."""

import re

_QUOTING = re.compile(r'[\\"]')
_MASK = re.compile(r"\(?0+([-./ )]+0+)*")
_DECIMALS = re.compile(r"0+\.0+")
# A float keeps no more digits than these.
_MAX_CODE = 10**15


def mask_of(code: str) -> str | None:
    """The format as zeros and punctuation, if it is one that pads whole numbers."""
    first = code.partition(";")[0]
    mask = _QUOTING.sub("", first)
    is_mask = mask.count("0") > 1 and _MASK.fullmatch(mask) and not _DECIMALS.fullmatch(first)
    return mask if is_mask else None


def as_shown(number: float, mask: str | None) -> str | float:
    if not mask or not 0 <= number < _MAX_CODE or number % 1:
        return number
    places = mask.count("0")
    digits = f"{int(number):0{places}d}"
    parts = iter([digits[: 1 - places], *digits[1 - places :]])
    return re.sub("0", lambda _: next(parts), mask)
