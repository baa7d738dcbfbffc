"""What wrote a model. A few functions mean different things in different releases."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ckptscope.keras.builder import NoExactFormError


@dataclass(frozen=True)
class Dialect:
    generation: int
    is_standalone: bool  # Keras up to 2.3, which computes masks and shapes by itself
    is_tensorflow_2: bool | None  # None where the version fits both
    backend: str = "tensorflow"

    @classmethod
    def of(cls, generation: int, version: str | None, backend: str | None) -> Dialect:
        numbers = tuple(map(int, re.findall(r"\d{1,6}", version or "")[:2]))
        is_bundled = (version or "").endswith("-tf")
        is_tensorflow_2: bool | None
        if generation == 3 or numbers >= (2, 4) or (is_bundled and numbers == (2, 3)):
            is_tensorflow_2 = True
        elif generation == 1 or (numbers and numbers < ((2, 2) if is_bundled else (2, 3))):
            is_tensorflow_2 = False
        else:  # 2.2.4-tf came with TensorFlow 1.13 to 2.1, and Keras 2.3 runs on both
            is_tensorflow_2 = None
        is_standalone = generation == 1 or (bool(numbers) and not is_bundled and numbers < (2, 4))
        return cls(generation, is_standalone, is_tensorflow_2, backend or "tensorflow")

    def needs_release(self, function: str) -> bool:
        """Whether it is TensorFlow 2, for a function whose meaning hangs on that."""
        if self.is_tensorflow_2 is None:
            raise NoExactFormError(f"{function} differs between TensorFlow 1 and 2, and the file does not tell which")
        return self.is_tensorflow_2
