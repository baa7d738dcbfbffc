"""What each TensorFlow and Keras release knows, harvested from real wheels by `scripts/releases`.

tensorflow(Release.parse("v1.12.0")).op("MatMul").attrs["transpose_a"].default
tensorflow(Release(2, 4)).cpu_kernels("Conv2D")
newest_op("MatMul").attrs["grad_a"].is_default(node.attr["grad_a"])
newest_op("TopKV2").output_index("indices", 0, node.attr)
"""

from ckptscope.releases.kerases import (
    FIRST_TENSORFLOW_WITH_KERAS_3,
    KERAS_3,
    Keras,
    KerasClass,
    all_kerases,
    keras,
    keras_of_tensorflow,
)
from ckptscope.releases.names import Release
from ckptscope.releases.ops import ArgDef, AttrDef, OpDef, plain_value
from ckptscope.releases.tensorflows import (
    TensorFlow,
    addon_package,
    all_tensorflows,
    newest_op,
    tensorflow,
    tensorflow_releases,
)

__all__ = [
    "FIRST_TENSORFLOW_WITH_KERAS_3",
    "KERAS_3",
    "ArgDef",
    "AttrDef",
    "Keras",
    "KerasClass",
    "OpDef",
    "Release",
    "TensorFlow",
    "addon_package",
    "all_kerases",
    "all_tensorflows",
    "keras",
    "keras_of_tensorflow",
    "newest_op",
    "plain_value",
    "tensorflow",
    "tensorflow_releases",
]
