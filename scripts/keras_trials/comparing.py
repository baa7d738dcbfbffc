"""Whether two summaries of predictions agree. Needs no Keras."""

import math

ABSOLUTE, RELATIVE = 1e-4, 1e-3


def is_close(expected, actual):
    if math.isnan(expected) or math.isinf(expected):
        return repr(expected) == repr(actual)
    return abs(expected - actual) <= ABSOLUTE + RELATIVE * abs(expected)


def disagreement(expected, actual):
    """None if they agree."""
    shapes = [[output["shape"] for output in outputs] for outputs in (expected, actual)]
    if shapes[0] != shapes[1]:
        return "OTHER SHAPES: %s, not %s" % (shapes[1], shapes[0])
    for position, (wanted, got) in enumerate(zip(expected, actual)):
        gaps = [abs(a - b) for a, b in zip(wanted["sample"], got["sample"]) if not is_close(a, b)]
        if gaps:
            return "OTHER NUMBERS: output %d is off by %.2g" % (position, max(gaps))
    return None


def one_line(error):
    """Keras wraps the cause of a failed load in the whole config, and that of a failed call in a traceback."""
    lines = [line.strip() for line in str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").splitlines()]
    lines = [line for line in lines if line] or [""]
    causes = [line for line in lines if line.startswith("Exception encountered:")]
    return "%s: %s" % (type(error).__name__, (causes[-1] if causes else " ".join(lines[:3]))[:300])
