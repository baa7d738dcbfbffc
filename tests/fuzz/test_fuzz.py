"""A short, seeded run. scripts/fuzz.py makes the long ones."""

from random import Random

import pytest

from tests.fuzz.commands import JOBS, VICTIMS, damaged_copy, try_job
from tests.fuzz.mutations import mutate_bytes
from tests.fuzz.parsers import PARSERS, try_parser


@pytest.mark.parametrize("name", PARSERS)
def test_parsers_raise_only_our_errors(name, tmp_path):
    random, seeds = Random(0), PARSERS[name][1]()
    for _ in range(300):
        try_parser(name, mutate_bytes(random.choice(seeds), random), tmp_path)


# The last ones found a fault in a long run.
@pytest.mark.parametrize("seed", [*range(2 * len(VICTIMS)), 579, 5483])
def test_commands_raise_only_our_errors(seed, tmp_path):
    path, good = damaged_copy(seed, tmp_path)
    before = {file: file.read_bytes() for file in (tmp_path / "damaged").rglob("*") if file.is_file()}
    for job in JOBS:
        try_job(job, path, good, tmp_path)
    assert {file: file.read_bytes() for file in (tmp_path / "damaged").rglob("*") if file.is_file()} == before
