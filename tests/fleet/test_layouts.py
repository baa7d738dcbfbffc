"""A scan measures one save of a run for all that are like it, and misses nothing by that."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.fleet.layouts import Layout
from ckptscope.readers.locate import locate
from tests.support import SAMPLES, SHARD

RUN = SAMPLES / "history"


def test_two_saves_of_a_run_have_one_layout():
    assert Layout(locate(str(RUN / "ckpt-100"))).fits(locate(str(RUN / "ckpt-200")))


@given(st.sampled_from([".index", SHARD]), st.data())
def test_a_flipped_bit_in_a_later_save_gives_the_same_scan(ending, data):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for file in RUN.glob("ckpt-[12]00.*"):
            shutil.copyfile(file, Path(folder, file.name))
        stored = bytearray((file := Path(folder, "ckpt-200" + ending)).read_bytes())
        stored[-data.draw(st.integers(1, len(stored)))] ^= 1 << data.draw(st.integers(0, 7))
        file.write_bytes(stored)
        found = ckptscope.scan(folder, workers=1).to_dict()
        patch.setattr(Layout, "fits", lambda *_: False)
        assert found == ckptscope.scan(folder, workers=1).to_dict()
