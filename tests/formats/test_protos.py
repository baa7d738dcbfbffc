import ast

from ckptscope.formats import protos
from scripts import make_proto_stubs


def test_the_stubs_are_those_of_the_schema_and_every_class_exists():
    stored = (make_proto_stubs.FORMATS / "protos.pyi").read_text(encoding="utf-8")
    assert stored == make_proto_stubs.stubs()
    for stub in (item for item in ast.parse(stored).body if isinstance(item, ast.ClassDef)):
        fields = {item.target.id for item in stub.body if isinstance(item, ast.AnnAssign)}
        assert fields <= set(getattr(protos, stub.name).DESCRIPTOR.fields_by_name)
