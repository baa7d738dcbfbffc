"""The part of the models that `--scope` narrows a comparison to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ckptscope.errors import UsageError
from ckptscope.model.wording import listed, nearest

# Keras traces a layer into functions of its name, whose nodes lie under no scope.
_LAYER_FUNCTION = re.compile(r"__inference_(.+?)_layer_call")


def function_scope(function: str | None) -> str:
    """What stands for the scope of a function's nodes: its layer, else its own name."""
    if not function:
        return ""
    layer = _LAYER_FUNCTION.match(function)
    return layer[1] if layer else function.removeprefix("__inference_")


def place_of(function: str | None, node: str) -> str:
    scope = function_scope(function)
    if node and scope == "_wrapped_model":  # The served copy of a Keras model, whose nodes have whole names.
        return node
    return f"{scope}(): {node}" if scope and node else f"{scope}()" if scope else node


class Scope:
    """A name lies in it if it holds one of the given scopes as whole components. No scope means everything."""

    def __init__(self, scopes: Sequence[str]) -> None:
        self.names = [scope.strip().strip("/").removesuffix(":0") for scope in scopes]
        self._pattern = re.compile(f"(^|/)({'|'.join(map(re.escape, self.names))})(/|:0$|$)")

    def holds(self, *names: str | None) -> bool:
        return not self.names or any(name and self._pattern.search(name) for name in names)

    def holds_node(self, function: str | None, node: str) -> bool:
        return not self.names or self.holds(f"{function_scope(function)}/{node}")

    def check(self, known: Iterable[str], path: str) -> None:
        """A scope that names nothing would make any two models equal."""
        names = list(known) if self.names else []
        for scope in self.names:
            if not scope or not Scope([scope]).holds(*names):
                close = nearest(scope, dict.fromkeys(part for name in names for part in name.split("/") if part))
                hint = f"; the nearest are {listed(close)}" if close else ""
                raise UsageError(path, f"neither model has a scope, node, layer or tensor named {scope}{hint}")
