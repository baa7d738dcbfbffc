import random

from ckptscope.formats.farmhash import fingerprint64


def test_every_length_hashes_as_in_tensorflow(tf):
    inputs = [random.Random(size).randbytes(size) for size in range(300)]
    expected = [int.from_bytes(row.tobytes(), "little") for row in tf.fingerprint(inputs).numpy()]
    assert list(map(fingerprint64, inputs)) == expected
