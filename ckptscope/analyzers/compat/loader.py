"""Which nodes a loader checks, and for what. The rules were found by trying files in real releases."""

from dataclasses import dataclass

from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.usage import GraphUsage, Reach, Usage
from ckptscope.releases import Release, TensorFlow

FIRST_EAGER_LOADER = Release(2, 0)
FIRST_TO_INLINE_CALLS = Release(1, 14)
FIRST_TO_IGNORE_ATTRIBUTES = Release(2, 5)


@dataclass(frozen=True)
class Loader:
    """A release that loads one graph: into a Session, or with `tf.saved_model.load`, which is eager."""

    tensorflow: TensorFlow
    graph: GraphUsage
    eager: bool
    gpu: bool

    @classmethod
    def of(cls, tensorflow: TensorFlow, graph: GraphUsage, target: Target) -> "Loader":
        eager = graph.is_saved_model and tensorflow.release >= FIRST_EAGER_LOADER and not target.v1_loader
        return cls(tensorflow, graph, eager, target.gpu)

    @property
    def release(self) -> Release:
        return self.tensorflow.release

    @property
    def rebuilds_objects(self) -> bool:
        return self.eager and self.graph.has_objects

    def imports(self, usage: Usage) -> bool:
        """Whether loading builds the node, and so validates it, whether or not it ever runs."""
        return usage.in_function == self.rebuilds_objects

    def runs(self, usage: Usage) -> bool:
        return usage.reach == Reach.NEEDED and (usage.in_function or not self.rebuilds_objects)

    def validates(self, usage: Usage) -> bool:
        return self.imports(usage) or self.runs(usage)

    def looks_up(self, usage: Usage) -> bool:
        """Whether the node's op must exist. A Session inlines every call before it prunes the graph."""
        inlines = not self.eager and self.release >= FIRST_TO_INLINE_CALLS
        return self.validates(usage) or (inlines and usage.reach == Reach.CALLED)

    def places(self, usage: Usage) -> bool:
        """Whether the node needs a device and a kernel. A Session places the whole graph before it prunes it."""
        return self.runs(usage) or self.places_strictly(usage)

    def places_strictly(self, usage: Usage) -> bool:
        return not self.eager and (usage.in_branch or not usage.in_function)
