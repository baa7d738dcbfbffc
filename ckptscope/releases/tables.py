"""Harvested tables, each release stored as its difference from the one before.

A table is a folder of `X.Y.json` files. A file maps section to key to value, and null withdraws a key.
"""

import json
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ckptscope.releases.names import Release

DATA = Path(__file__).with_name("data")
ADDONS = DATA / "addons"

Sections = dict[str, dict[str, Any]]


class Table:
    """One product's releases. Nothing is read until it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._histories: dict[str, dict[str, list[tuple[Release, Any]]]] = {}

    @cached_property
    def releases(self) -> tuple[Release, ...]:
        return tuple(sorted(Release.parse(path.stem) for path in self.folder.glob("*.json")))

    @cached_property
    def _differences(self) -> dict[Release, Sections]:
        return {release: json.loads((self.folder / f"{release}.json").read_bytes()) for release in self.releases}

    def history(self, section: str) -> dict[str, list[tuple[Release, Any]]]:
        """For each key that any release has: the releases that changed it, oldest first, with the new value."""
        if section not in self._histories:
            changes: dict[str, list[tuple[Release, Any]]] = {}
            for release, sections in self._differences.items():
                for key, value in sections.get(section, {}).items():
                    changes.setdefault(key, []).append((release, value))
            self._histories[section] = changes
        return self._histories[section]

    def get(self, section: str, key: str, release: Release) -> Any:
        """The value in that release, or None."""
        return next((value for since, value in reversed(self.history(section).get(key, ())) if since <= release), None)

    def expand(self, release: Release) -> Sections:
        """Everything that the release has."""
        names = {name for sections in self._differences.values() for name in sections}
        return {
            name: {key: value for key in self.history(name) if (value := self.get(name, key, release)) is not None}
            for name in names
        }


@cache
def table(product: str) -> Table:
    return Table(DATA / product)
