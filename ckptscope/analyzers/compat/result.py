"""What `compat` answers."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ckptscope.analyzers.compat.blocker import Answer, Blocker, Use
from ckptscope.analyzers.compat.writer import Writer
from ckptscope.model.load_trial import LoadTrial

Product = Literal["TensorFlow", "tf_keras", "Keras"]
USE_NAMES: dict[Use, str] = {"read": "reading the tensors", "graph": "running the graph", "keras": "loading in Keras"}


@dataclass(frozen=True)
class Verdicts:
    """None where a use does not apply."""

    read: Answer | None = None
    graph: Answer | None = None
    keras: Answer | None = None

    def by_use(self) -> dict[Use, Answer]:
        answers: dict[Use, Answer | None] = {"read": self.read, "graph": self.graph, "keras": self.keras}
        return {use: answer for use, answer in answers.items() if answer}


@dataclass(frozen=True)
class Consumer:
    phrase: str
    tensorflow: str | None
    keras: str | None
    gpu: bool
    v1_loader: bool
    converter: str | None = None
    """`tflite` or `tfjs`, where the question is whether that converter takes it."""


@dataclass(frozen=True)
class ReleaseRange:
    """Neighbouring releases with one answer."""

    use: Use
    product: Product
    first: str
    last: str
    answer: Answer


@dataclass(frozen=True)
class Edge:
    """A release just outside a range that works, and what blocks it. If none works, the one nearest the writer."""

    use: Use
    product: Product
    release: str
    blockers: tuple[Blocker, ...]


@dataclass(frozen=True)
class ArtifactVerdicts:
    path: str
    kind: str
    producer: str
    verdicts: Verdicts | None
    works_in: str
    """The releases in which every use works, such as `1.14 to 2.22`."""


@dataclass(frozen=True)
class Compatibility:
    """For a whole folder, `artifacts` has a row for each, and `releases` and `verdicts` hold the worst of them."""

    MAIN_TABLE: ClassVar[str] = "ranges"

    summary: str
    producer: Writer | None
    consumer: Consumer
    releases: dict[str, Verdicts]
    """Every TensorFlow release in the tables, and the target."""
    ranges: tuple[ReleaseRange, ...]
    verdicts: Verdicts | None = None
    """For the target, as are `blockers`."""
    blockers: tuple[Blocker, ...] = ()
    edges: tuple[Edge, ...] = ()
    keras_releases: dict[str, Answer] = field(default_factory=dict)
    """The Keras packages that are installed apart from TensorFlow: `tf_keras 2.16`, `Keras 3.0` and so on."""
    live: LoadTrial | None = None
    artifacts: tuple[ArtifactVerdicts, ...] = ()
