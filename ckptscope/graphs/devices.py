"""Device pins: what a device string means, and which nodes carry one that a CPU-only process lacks."""

import re
from functools import lru_cache
from typing import NamedTuple

from ckptscope.model.graph import Graph

LOADER_OPTIONS = (
    "A loader option is enough for pins outside functions: clear_devices=True (import_meta_graph, or the v1 SavedModel "
    "loader), or a session with allow_soft_placement=True. Loading under tf.device('CPU:0') changes nothing, because "
    "a pin in the file wins over the scope around it; nor does device_count, which hides devices and removes no pin."
)
_DEVICE = re.compile(r"(?:^|/)(?:device:)?(?!job:|replica:|task:|device:)([a-z_]+)(?::(\d{1,9}|\*))?(?:/|$)", re.I)
_REMOTE = re.compile(r"job:(?!localhost(?:/|$))|(?:task|replica):0*[1-9]")


class Device(NamedTuple):
    kind: str  # CPU, GPU, TPU and so on; CPU where the string names none
    number: int  # 0 where any will do
    is_remote: bool  # it names another job, replica or task

    @property
    def is_default(self) -> bool:
        """Whether a fresh CPU-only process has it."""
        return self == ("CPU", 0, False)


@lru_cache(maxsize=1024)
def parse_device(device: str) -> Device:
    """Takes every spelling: `/gpu:1`, `/device:GPU:*`, `/job:ps/task:0`, or the empty string."""
    match = _DEVICE.search(device)
    kind, index = (match[1].upper(), match[2] or "*") if match else ("CPU", "*")
    return Device(kind, 0 if index == "*" else int(index), bool(_REMOTE.search(device)))


def pinned_nodes(graph: Graph) -> dict[str, list[str]]:
    """The nodes (`name@function` inside a function) on each device that a fresh CPU-only process lacks."""
    pins: dict[str, list[str]] = {}
    for function, node in graph.iter_nodes():
        if node.device and not parse_device(node.device).is_default:
            pins.setdefault(node.device, []).append(f"{node.name}@{function}" if function else node.name)
    return pins
