"""Whatever happens to a file, verify notices or the values are unharmed, and salvage vouches for no wrong value."""

import functools
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckptscope
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from tests import damage as d
from tests.support import FORMATS

SAMPLES = [
    "tf115_sharded/model.ckpt-3", "tf222_max_shard/ckpt-1", "tf222_stateful/ckpt-1", "tf222_module/saved",
    "tf112_v1_sharded/model.ckpt-3", "tf112_v1_dtypes/all.ckpt", "tf222_k3_opt_sgd/model.keras",
]  # fmt: skip
SHARES = st.integers(1, 999).map(lambda number: number / 1000)
original_values = functools.cache(d.values)


def spliced(share, lost, new):
    return lambda data: data[: (at := int(len(data) * share))] + new + data[at + lost :]


CHANGES = st.one_of(
    st.builds(d.cut, SHARES),
    st.builds(d.flipped, SHARES, st.sampled_from([1, 8, 128, 0x33])),
    st.builds(lambda share, count: spliced(share, count, bytes(count)), SHARES, st.integers(1, 200)),
    st.builds(spliced, SHARES, st.integers(0, 4), st.binary(max_size=4)),
    st.sampled_from([d.removed, d.emptied, d.crlf, d.crlf_sparing_pairs, d.utf8_round_trip, d.appended]),
)


@pytest.fixture(scope="module")
def fresh_folder(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("damaged"), itertools.count()
    return lambda: root / str(next(numbers))


@settings(max_examples=120)
@given(
    sample=st.sampled_from(SAMPLES),
    changes=st.lists(st.tuples(st.integers(0, 20), CHANGES), min_size=1, max_size=2),
    repair=st.booleans(),
)
def test_no_wrong_value_is_vouched_for(fresh_folder, sample, changes, repair):
    folder, name = sample.split("/")
    run = d.copy_sample(folder, fresh_folder())
    for number, how in changes:
        if files := sorted(file for file in run.rglob("*") if file.is_file() and file.stat().st_size):
            file = files[number % len(files)]
            changed = how(file.read_bytes())
            file.unlink() if changed is None else file.write_bytes(changed)
    original = original_values(FORMATS / sample)
    try:
        verdict = ckptscope.verify(run / name).result
    except (ckptscope.PathError, ckptscope.UnsupportedError):
        return
    if verdict.intact and verdict.verified == verdict.tensors:
        assert d.values(run / name) == original
    if verdict.kind is None:
        return
    result = ckptscope.salvage(run / name, run / "out", repair_bits=repair).result
    saved = d.values(result.output) if result.output else {}
    assert saved.keys() == {row.name for row in result.tensors if row.status != "lost"}
    for row in result.tensors:
        if (
            row.status in ("verified", "repaired")
            and (row.false_repair_chance or 0) < 1e-3
            and row.name != OBJECT_GRAPH_KEY
        ):
            assert saved[row.name] == original[row.name]
