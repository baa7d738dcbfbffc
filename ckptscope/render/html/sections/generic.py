"""Any result as facts and tables, so that nothing in a saved report stays hidden."""

from __future__ import annotations

import re
from collections.abc import Collection

from ckptscope.model import wording
from ckptscope.render.html.blocks import Block, Cell, ColumnKind, Documents, Facts, Section, Table
from ckptscope.render.html.loose import Loose

MAX_COLUMNS = 24
MAX_TABLES = 60
_MOST_LISTED = 4
_HEADERS = {"bytes": "size", "label": "name", "reclaimable bytes": "reclaimable"}
_BYTES = re.compile(r"(.*_)?bytes")
_KINDS: dict[str, ColumnKind] = {
    **dict.fromkeys(
        ("name", "label", "path", "key", "node", "place", "source", "file", "function", "from", "to"), "name"
    ),
    **dict.fromkeys(("verdict", "kind", "change", "status", "health", "dtype", "cause"), "choice"),
    "role": "role",
}


def _words(key: str) -> str:
    return key.replace("_", " ")


def _column(key: str, values: list[Loose]) -> tuple[ColumnKind, list[Cell]]:
    present = [value for value in values if value.value is not None]
    if "shape" in key and all(isinstance(value.value, list) for value in present):
        return "text", [value.shape for value in values]
    if not all(value.real is not None for value in present):
        return _KINDS.get(key, "text"), [value.text for value in values]
    kind: ColumnKind = "added" if key == "bytes_added" else "bytes" if _BYTES.fullmatch(key) else "number"
    return kind, [value.text if value.finite is None else value.finite for value in values]


def table(title: str, rows: Loose, keys: Collection[str] = (), folded: bool = False) -> Table:
    """A list of records, with the given columns or else all. Columns that are empty throughout are left out."""
    records = [row if isinstance(row.value, dict) else Loose({"value": row.value}) for row in rows]
    columns: list[tuple[str, ColumnKind]] = []
    cells = []
    for key in list(keys or dict.fromkeys(key for record in records for key in record.value))[:MAX_COLUMNS]:
        kind, values = _column(key, [record[key] for record in records])
        if any(value not in (None, "") for value in values) and not (kind == "name" and values in cells):
            is_stored_name = key == "name" and ("label", "name") in columns
            columns.append(("stored as" if is_stored_name else _words(Loose(key).text), kind))
            cells.append(values)
    columns = [(_HEADERS.get(header, header), kind) for header, kind in columns]
    return Table(title, columns, [list(row) for row in zip(*cells, strict=True)], folded)


def _gather(title: str, value: Loose, facts: list[tuple[str, str]], tables: list[tuple[str, Loose]]) -> None:
    stored = value.value
    if stored is None or stored in ("", [], {}):
        return
    if isinstance(stored, dict):
        is_lookup = len(stored) > 1 and {type(item) for item in stored.values()} in ({int}, {dict})
        if is_lookup or len(stored) > MAX_COLUMNS:
            rows = [{"key": k} | (v if isinstance(v, dict) else {"value": v}) for k, v in stored.items()]
            tables.append((title, Loose(rows)))
        else:
            for key, item in value.pairs:
                _gather(f"{title}: {_words(key)}", item, facts, tables)
    elif isinstance(stored, list) and title.endswith("shape"):
        facts.append((title, value.shape))
    elif isinstance(stored, list) and (len(stored) > _MOST_LISTED or any(isinstance(row, dict) for row in stored)):
        tables.append((title, value))
    else:
        is_size = title.endswith("bytes") and value.finite is not None
        facts.append((title, wording.size(value.integer) if is_size else value.text))


def remainder(result: Loose, drawn: Collection[str], folded: bool) -> list[Block]:
    """All but the `drawn` keys. Lists of bare names, and tables after the first few, start folded."""
    facts: list[tuple[str, str]] = []
    found: list[tuple[str, Loose]] = []
    for key, value in result.pairs:
        if key != "summary" and key not in drawn:
            _gather(_words(key), value, facts, found)
    tables = [table(title[:1].upper() + title[1:], rows) for title, rows in found[:MAX_TABLES]]
    facts += [(title, rows.text) for title, rows in found[MAX_TABLES:]]
    tables.sort(key=lambda one: len(one.columns) < 2)
    blocks: list[Block] = [Facts(facts)] if facts else []
    return blocks + [one._replace(folded=folded or number > 1) for number, one in enumerate(tables)]


def section(document: Loose, others: Documents) -> Section:
    return Section("Details")
