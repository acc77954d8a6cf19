"""Quantities as they read in a sentence."""

_SPANS = ((86_400, "days"), (3600, "hours"), (60, "minutes"))
_SIZES = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))


def span(seconds: float) -> str:
    for unit_s, unit in _SPANS:
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def period(seconds: float, jitter_s: float) -> str:
    """Such as `5 s (±1)`."""
    unit_s, unit = (60, "minutes") if seconds >= 590 else (1, "s")
    jitter = round(jitter_s / unit_s)
    return f"{seconds / unit_s:.0f} {unit}" + (f" (±{jitter})" if jitter else "")


def size(count: float) -> str:
    for unit_bytes, unit in _SIZES:
        if count >= unit_bytes:
            return f"{count / unit_bytes:.{int(count < 10 * unit_bytes)}f} {unit}"
    return f"{count:.0f} bytes"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
