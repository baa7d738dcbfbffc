"""What a traceback or a log gives away: its known messages, the call that failed, paths and releases."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from ckptscope.diagnosis.symptoms import Details, find_symptoms
from ckptscope.errors import UsageError
from ckptscope.releases import Release

LONGEST_MESSAGE = 1 << 20  # characters; of a longer log, the end is read
# Colours, and line breaks that a log or a repr has spelled out.
_NOISE = re.compile(r"(?:\x1b|\\x1b|\\u001b)\[[0-9;]*m|\ufeff|^[> ]*> ", re.MULTILINE)
_BREAKS = re.compile(r"(?:\s|\\r\\n|\\n(?=[\\ A-Z\[]|$)|\\t(?=[\\ \[]))+")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")
_CALLS = re.compile(
    r"\b(load_model|load_weights|model_from_json|from_pretrained|import_meta_graph|import_graph_def|ParseFromString"
    r"|latest_checkpoint|restore|saved_model\.load|loader\.load|hub\.load|KerasLayer|hub\.Module|TFSMLayer"
    r"|from_keras_model|from_saved_model|from_frozen_graph)(?:\(|(?<=in load_model)|(?<=in load_weights) )"
)
SAVED_MODEL_CALLS = frozenset({"saved_model.load", "loader.load", "hub.load", "from_saved_model", "TFSMLayer"})
_QUOTED_ARGUMENT = re.compile(r"[(,=] ?r?(['\"])([^'\"]{1,300})\1")
# A message names the file that the loader looked for, which is not always the path that it was given.
_LOOKED_FOR = re.compile(r"[/\\]+(tfhub_module\.pb|variables[/\\]variables)?$")
_OLDEST, _NEWEST = Release(0, 0), Release(99, 0)
# What only some releases of TensorFlow print, or have among their files: the mark, the first and the last release.
_MARKS = (
    (
        r"(?<!tf_)keras/src/(?:models/|ops/|legacy/|trainers/|backend/|layers/layer\.py)|Keras 3 only|_legacy_h5_"
        r"|legacy_h5_format|<KerasTensor shape|<(?:Keras)?Variable (?:path|shape)|objects could not be loaded"
        r"|accessible `\.keras` zip|Skipping variable loading for optimizer|class 'keras\.src\.models"
        r"|keyword arguments passed to \w+: \{|keras\.metrics\.\w+' because it is not a KerasSaveable",
        Release(2, 16),
        _NEWEST,
    ),
    (r"/tf_keras/", Release(2, 14), _NEWEST),
    (r"Could not locate (?:class|function) '", Release(2, 12), _NEWEST),
    (r"(?<!tf_)keras/src/(?:engine/|saving/legacy/|utils/generic_utils)", Release(2, 13), Release(2, 15)),
    (r"-packages/keras/saving/(?:legacy/|saving_api)", Release(2, 11), Release(2, 12)),
    (r"-packages/keras/utils/traceback_utils", Release(2, 7), Release(2, 12)),
    (r"-packages/keras/saving/(?:save|hdf5_format)\.py", Release(2, 5), Release(2, 10)),
    (r"/tensorflow_core/", Release(1, 15), Release(2, 1)),
    (r"tensorflow/python/keras/engine/saving\.py|see above for traceback|Caused by op ", _OLDEST, Release(1, 13)),
    (r"tensorflow/python/keras/saving/", Release(1, 14), Release(2, 5)),
    (r"-packages/keras/(?:engine/(?:saving|topology|network)|models)\.py", _OLDEST, Release(2, 2)),
    (r"Original stack trace for", Release(1, 14), _NEWEST),
)
_TENSORFLOW_FOR_PYTHON = {
    "2.7": (_OLDEST, Release(2, 1)),
    "3.5": (_OLDEST, Release(2, 3)),
    "3.6": (_OLDEST, Release(2, 6)),
    "3.7": (Release(1, 13), Release(2, 11)),
    "3.8": (Release(2, 2), Release(2, 13)),
    "3.9": (Release(2, 5), Release(2, 20)),
    "3.10": (Release(2, 8), _NEWEST),
    "3.11": (Release(2, 12), _NEWEST),
    "3.12": (Release(2, 16), _NEWEST),
    "3.13": (Release(2, 20), _NEWEST),
}


@dataclass(frozen=True)
class ErrorText:
    """Empty, and false, where the user has no error."""

    text: str = ""  # on one line, with single spaces
    symptoms: dict[str, list[Details]] = field(default_factory=dict)

    @classmethod
    def read(cls, text: str) -> ErrorText:
        plain = _BREAKS.sub(" ", _NOISE.sub("", text[-LONGEST_MESSAGE:]))
        if not (plain := plain.translate(_TYPOGRAPHY).replace("\\'", "'").strip()):
            raise UsageError("", "the error message to explain is empty")
        return cls(plain, find_symptoms(plain))

    def __bool__(self) -> bool:
        return bool(self.text)

    def has(self, *symptoms: str) -> bool:
        return any(symptom in self.symptoms for symptom in symptoms)

    def details(self, symptom: str) -> Details:
        """Of the first known message that names anything."""
        return next(filter(None, self.symptoms.get(symptom, ())), {})

    def values(self, symptom: str, name: str) -> list[str]:
        return list(dict.fromkeys(found[name] for found in self.symptoms.get(symptom, ()) if found.get(name)))

    def mentions(self, name: str) -> bool:
        """As a whole word."""
        return name in self.text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.text))

    @cached_property
    def _frames(self) -> str:
        return re.sub(r"\\+", "/", self.text)

    @cached_property
    def calls(self) -> list[str]:
        """The loading calls in it, outermost first."""
        return list(dict.fromkeys(_CALLS.findall(self.text)))

    @cached_property
    def failed_paths(self) -> list[str]:
        """Those that a known message complains of."""
        told = (path for symptom in self.symptoms for path in self.values(symptom, "path"))
        return [_LOOKED_FOR.sub("", path) or path for path in told]

    @cached_property
    def quoted(self) -> list[str]:
        """The strings in the lines of code that it shows, some of which are paths."""
        return list(dict.fromkeys(match[2] for match in _QUOTED_ARGUMENT.finditer(self.text)))

    @cached_property
    def python(self) -> str | None:
        match = re.search(r"/python([23])\.?(\d{1,2})(?:-32)?/", self._frames, re.IGNORECASE)
        return f"{match[1]}.{match[2]}" if match else None

    @property
    def is_from_windows(self) -> bool:
        return bool(re.search(r"\\(?:site-packages|Lib)\\", self.text, re.IGNORECASE))

    @property
    def is_from_unix(self) -> bool:
        return bool(re.search(r"[\s\"'~]/[\w.]+/\S*-packages/", self.text))

    @property
    def has_raised(self) -> bool:
        return bool(re.search(r"Traceback \(most recent|\w(?:Error|Exception)\b", self.text))

    @property
    def has_tf_keras(self) -> bool:
        return "/tf_keras/" in self._frames

    @property
    def has_standalone_keras(self) -> bool:
        """Keras 2.3 or older, which has no part of TensorFlow's own."""
        return bool(re.search(_MARKS[-2][0], self._frames))

    @cached_property
    def tensorflow_span(self) -> tuple[Release, Release]:
        """The first and the last release that fit. A mark that contradicts a stronger one is passed over."""
        spans = [(first, last) for mark, first, last in _MARKS if re.search(mark, self._frames)]
        low, high = _OLDEST, _NEWEST
        for first, last in [*spans, _TENSORFLOW_FOR_PYTHON.get(self.python or "", (low, high))]:
            if first <= high and last >= low:
                low, high = max(low, first), min(high, last)
        return low, high
