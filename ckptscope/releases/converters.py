"""What the TFLite and TF.js converters took and refused, when scripts/converter_tables tried them."""

import json
from functools import cache
from typing import Literal, NamedTuple

from ckptscope.releases.tables import DATA

TABLES = DATA / "converters.json"
Outcome = Literal["yes", "flex", "no"]  # `flex`: only with TensorFlow's own kernels in the TFLite runtime


class ConverterTables(NamedTuple):
    """By the key of a construct."""

    release: str
    graph: dict[str, Outcome]
    keras2: dict[str, Outcome]
    keras3: dict[str, Outcome]


@cache
def converter_tables(target: str) -> ConverterTables:
    return ConverterTables(**json.loads(TABLES.read_bytes())[target])
