#!/usr/bin/env python3
"""Writes docs/findings.md from the catalogue in ckptscope/findings."""

import re
from importlib import import_module
from pathlib import Path

from ckptscope.findings import codes
from ckptscope.findings.code import Code

PATH = Path(__file__).resolve().parent.parent / "docs" / "findings.md"
HEAD = """# Finding codes

<!-- Written by scripts/make_findings_page.py from ckptscope/findings. -->

A finding's `code` is stable: use it in `--ignore` and in programs. A `CkptscopeError` has a `code` from the same list.
The severity is the usual one, and can depend on the job: a missing shard is an error for `verify`, and less where the
answer does not need the values.
"""


def build():
    lines = [HEAD]
    for name in re.findall(r"^from (\S+) import \*", Path(codes.__file__).read_text(encoding="utf-8"), re.MULTILINE):
        topic = import_module(name)
        lines += [
            f"## {topic.__doc__.splitlines()[0].removesuffix('.')}",
            "",
            "| Code | Severity | Meaning |",
            "|---|---|---|",
        ]
        for code in vars(topic).values():
            if isinstance(code, Code):
                lines.append(f"| `{code}` | {code.severity} | {code.meaning} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PATH.write_text(build(), encoding="utf-8")
