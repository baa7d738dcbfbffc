"""Moved."""

from ckptscope.model.names import natural as natural
from ckptscope.model.names import unnumbered as unnumbered
from ckptscope.model.pairing import Pairing as Pairing
