from ckptscope.graphs.ops import attribute_value as setting
from ckptscope.writers.rewrite.editing.body_editor import INT32, keep_only, type_of
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor as Scope
from ckptscope.writers.rewrite.editing.body_editor import body_editors as scopes

__all__ = ["INT32", "Scope", "keep_only", "scopes", "setting", "type_of"]
