"""Every code by name, as `codes.CUT_SHORT`. The order of the topics is that of docs/findings.md."""

# ruff: noqa: F403, I001
from ckptscope.findings.paths import *
from ckptscope.findings.damage import *
from ckptscope.findings.numbers import *
from ckptscope.findings.sizes import *
from ckptscope.findings.history import *
from ckptscope.findings.ops import *
from ckptscope.findings.compat import *
from ckptscope.findings.restore import *
from ckptscope.findings.hazards import *
from ckptscope.findings.diagnosis import *
from ckptscope.findings.diff import *
from ckptscope.findings.ports import *
from ckptscope.findings.graph import *
from ckptscope.findings.rewrite import *
from ckptscope.findings.convert import *
from ckptscope.findings.freezing import *
from ckptscope.findings.export import *
from ckptscope.findings.salvage import *
from ckptscope.findings.remote import *
from ckptscope.findings.live import *
