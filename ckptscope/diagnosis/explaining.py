"""Tries the causes that a message can have, the more particular before the more general."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes import (
    graph_release,
    keras_release,
    libraries,
    loaders,
    misfits,
    names,
    objects,
    paths,
    running,
    user_code,
)
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes

# A text can match several. The earlier one is then the cause, and the later one its consequence.
_EXPLAINERS: tuple[Callable[[Case], Iterable[Explanation]], ...] = (
    graph_release.device_pin,
    graph_release.missing_kernel,
    graph_release.channels_first,
    graph_release.out_of_memory,
    graph_release.other_tensorflow,
    graph_release.frozen_assignment,
    graph_release.python_callback,
    libraries.serving_layout,
    libraries.hub_cache_without_graph,
    libraries.missing_hub_module,
    libraries.transformers_names,
    libraries.tfjs_from_keras_3,
    keras_release.h5py_strings,
    paths.got_none,
    paths.no_meta_file,
    paths.pattern_in_path,
    loaders.weights_only,
    paths.misleading_name,
    keras_release.weights_across_generations,
    loaders.other_format,
    paths.wrong_path,
    loaders.not_a_keras_model,
    loaders.meta_in_eager_mode,
    loaders.empty_graph,
    loaders.unknown_tags,
    objects.legacy_optimizer,
    objects.optimizer_only,
    names.missing_key,
    misfits.other_dtype,
    misfits.separators,
    user_code.lambdas,
    keras_release.weights_lost_by_keras,
    keras_release.other_keras,
    user_code.custom_objects,
    misfits.other_gru,
    misfits.other_axes,
    misfits.other_shape,
    misfits.layer_count,
    misfits.variable_count,
    misfits.not_built,
    objects.unmatched,
    objects.unused_values,
    running.unknown_signature,
    running.unknown_tensor,
    running.unfed,
    running.other_input,
    running.index_too_large,
    running.table_not_ready,
    running.uninitialized,
    loaders.name_based,
    paths.found_from_here,
    keras_release.keras_bug,
)


def explain_error(case: Case) -> list[Explanation]:
    """One cause, two where the evidence allows both, or none."""
    return next(filter(None, (list(explainer(case)) for explainer in _EXPLAINERS)), [])


def unknown_error(text: str) -> Explanation:
    return Explanation(
        codes.UNKNOWN_ERROR,
        "The files show no cause for this error, and its message is none that ckptscope knows.",
        (f"It ends: {text[-160:]}",),
        "If it comes from a restore, save the model that your code builds, and give that to --against.",
    )
