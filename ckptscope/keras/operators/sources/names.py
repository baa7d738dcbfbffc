"""What a dotted name stands for.

A Lambda's globals are not stored. `K`, `tf`, `np` and the like are taken for what everybody imports under those
names, as Keras's own loader takes them; any other global is refused.
"""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra.constants import DTYPES
from ckptscope.keras.operators.sources import backend, keras_ops, python, tensorflow
from ckptscope.keras.operators.sources.dialect import Dialect

# Applied in order, to bring a name to one spelling.
_SPELLINGS = (
    (r"^(tensorflow|ktf)\.", "tf."),
    (r"^numpy\.", "np."),
    (r"^(tf\.(python\.|compat\.v[12]\.)?keras|tf_keras|K(?=\.(backend|activations|applications|ops)\.))\.", "keras."),
    (r"^keras\.src\.", "keras."),
    (r"^(K|k|KB|backend)\.", "keras.backend."),
    (r"^(activations|applications)\.", r"keras.\1."),
    (r"^keras_applications\.", "keras.applications."),
    (r"^imagenet_utils\.", "keras.applications.imagenet_utils."),
    (r"^keras\.backend\.(tensorflow_backend\.)?tf\.", "tf."),
    (r"^keras\.backend\.tensorflow_backend\.", "keras.backend."),
    (r"^keras\.activations\.activations\.", "keras.activations."),
    (r"^keras\.ops\.(numpy|nn|core|math|linalg|image)\.", "keras.ops."),
    (r"^tf\.python\.ops\.(gen_)?(math_ops|nn_ops|nn_impl|array_ops)\.", "tf."),
)
_TENSORFLOW_MODULES = re.compile(r"^(math|nn|linalg|dtypes|manip|debugging|__operators__)\.")
_OLD_KEYWORDS = {
    "keep_dims": "keepdims",
    **dict.fromkeys(("reduction_indices", "dim", "dimension", "squeeze_dims"), "axis"),
}
_NUMBERS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
_RESIZE_METHODS = {"BILINEAR": "bilinear", "NEAREST_NEIGHBOR": "nearest", "BICUBIC": "bicubic", "AREA": "area"}


@contextmanager
def sensible_arguments(what: str) -> Iterator[None]:
    """Arguments come from a file, so any of them can have any type."""
    try:
        yield
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise NoExactFormError(f"it gives {what} arguments that have no form here") from error


def _spelled(name: str, dialect: Dialect) -> str:
    if dialect.generation == 3:
        name = re.sub(r"^ops\.", "keras.ops.", name)
    for pattern, replacement in _SPELLINGS:
        name = re.sub(pattern, replacement, name)
    return name


def named_value(name: str, dialect: Dialect) -> Any:
    """The number, dtype or other plain value of that name; NotImplemented if there is none."""
    module, _, last = re.sub(r"^tf\.compat\.v[12]\.", "tf.", _spelled(name, dialect)).rpartition(".")
    if module in ("np", "math") and last in _NUMBERS:
        return _NUMBERS[last]
    if module in ("tf", "np") and last == "newaxis":
        return None
    if module in ("tf", "np", "tf.dtypes") and last in DTYPES:
        return last
    if module == "tf.image.ResizeMethod" and last in _RESIZE_METHODS:
        return _RESIZE_METHODS[last]
    return ... if name == "Ellipsis" else NotImplemented


def _find(name: str, dialect: Dialect) -> tuple[Callable[..., Any] | None, Dialect]:
    if release := re.match(r"tf\.compat\.v([12])\.", name):
        name, dialect = f"tf.{name[release.end() :]}", replace(dialect, is_tensorflow_2=release[1] == "2")
    if name.startswith("tf."):
        own = name.removeprefix("tf.")
        return tensorflow.FUNCTIONS.get(own) or tensorflow.FUNCTIONS.get(_TENSORFLOW_MODULES.sub("", own)), dialect
    for prefix, functions in (
        ("keras.backend.", backend.BACKEND),
        ("keras.activations.", backend.ACTIVATIONS),
        ("keras.applications.", backend.APPLICATIONS),
        ("keras.ops.", keras_ops.FUNCTIONS),
    ):
        if name.startswith(prefix):
            return functions.get(name.removeprefix(prefix)), dialect
    return python.FUNCTIONS.get(name), dialect


def call_named(name: str, args: list[Any], kwargs: dict[str, Any], dialect: Dialect) -> Any:
    function, dialect = _find(_spelled(name, dialect), dialect)
    if function is None:
        if re.search("random|dropout|in_train_phase", name):
            raise NoExactFormError(f"it calls {name}, which draws random numbers or depends on training")
        raise NoExactFormError(f"it calls {name}, whose meaning is not stored and not known")
    given = {
        _OLD_KEYWORDS.get(key, key): value
        for key, value in kwargs.items()
        if key not in _OLD_KEYWORDS or value is not None
    }
    given.pop("name", None)
    if not args and "images" in given:
        args = [given.pop("images")]
    if "dialect" in inspect.signature(function).parameters:
        function = partial(function, dialect=dialect)
    with sensible_arguments(name):
        return function(*args, **given)
