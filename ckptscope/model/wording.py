"""How sizes, counts, shapes and commands are spelled in messages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ckptscope.model.fix import ShellCommand
from ckptscope.model.fix import quote as quote


def size(count: int) -> str:
    if abs(count) < 1000:
        return f"{count} B"
    from humanize import naturalsize

    return naturalsize(count)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(part: float, whole: float) -> str:
    """Never 0% for something, nor 100% for less than all."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 1:
        return "<1%"
    return ">99%" if 99 < share < 100 else f"{share:.0f}%"


def shape_text(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "?"
    return "×".join("?" if n is None else str(n) for n in shape) if shape else "scalar"


def listed(names: Iterable[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 others`."""
    items = list(names)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def nearest(name: str, candidates: Iterable[str], most: int = 3) -> list[str]:
    """The candidates that the user most likely meant."""
    import difflib

    known = list(candidates)
    containing = sorted((other for other in known if name.lower() in other.lower()), key=len)
    return containing[:most] or difflib.get_close_matches(name, known[:20_000], most, 0.5)


def command(name: str, path: str, *arguments: str) -> ShellCommand:
    """A ckptscope command on `path`, quoted for the shell."""
    return ShellCommand("ckptscope", name, _as_operand(path), *arguments)


def _as_operand(path: str) -> str:
    return "./" + path if path.startswith("-") else path


def output_beside(path: str, tag: str) -> str:
    """Where to suggest a changed copy of the artifact at `path`."""
    from ckptscope.model.output_names import suggested_output

    return _as_operand(suggested_output(path, tag))
