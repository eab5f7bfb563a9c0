"""Records as Arrow tables, which is how bulk data reaches the engine."""

import os
import tempfile
import weakref
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import inspect

_WORTH_A_LOOK = 200
_SCALARS = {
    inspect.StrType: pa.string(),
    inspect.LiteralType: pa.string(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
    inspect.BoolType: pa.bool_(),
}
_ENGINE_TYPES = {
    "string": "String",
    "large_string": "String",
    "binary": "String",
    "double": "Float64",
    "bool": "Bool",
    **{f"int{bits}": f"Int{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UInt{bits}" for bits in (8, 16, 32, 64)},
}


def _field(name: str, kind: inspect.Type) -> pa.Field:
    if isinstance(kind, inspect.Metadata):
        return _field(name, kind.type)
    if isinstance(kind, inspect.UnionType):
        (present,) = (member for member in kind.types if not isinstance(member, inspect.NoneType))
        return _field(name, present).with_nullable(True)
    if isinstance(kind, inspect.ListType | inspect.VarTupleType):
        return pa.field(name, pa.list_(_field("item", kind.item_type)), nullable=False)
    return pa.field(name, _SCALARS[type(kind)], nullable=False)


@cache
def schema_of(record_type: type[msgspec.Struct]) -> pa.Schema:
    record = inspect.type_info(record_type)
    assert isinstance(record, inspect.StructType)
    return pa.schema([_field(field.name, field.type) for field in record.fields])


def to_table(records: Sequence[msgspec.Struct], record_type: type[msgspec.Struct]) -> pa.Table:
    schema = schema_of(record_type)
    if not records:
        return schema.empty_table()
    columns = zip(*map(msgspec.structs.astuple, records), strict=True)
    return pa.Table.from_arrays(list(map(to_array, columns, schema.types)), schema=schema)


def to_array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    # Many columns hold one value throughout, which is ten times quicker to see than to convert.
    if len(values) > _WORTH_A_LOOK and values[0] == values[-1] and values.count(values[0]) == len(values):
        return pa.repeat(pa.scalar(values[0], kind), len(values))
    return pa.array(values, kind)


def to_bytes(table: pa.Table) -> pa.Buffer:
    """The table in the engine's `Arrow` format."""
    sink = pa.BufferOutputStream()
    write_arrow(table, sink)
    return sink.getvalue()


def from_bytes(data: bytes | pa.Buffer | pa.NativeFile) -> pa.Table:
    return pa.ipc.open_file(data).read_all()


def write_arrow(table: pa.Table, sink: str | pa.NativeFile) -> None:
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(unify_dictionaries=True)) as writer:
        writer.write_table(table)


class TableFile:
    """A table in a temporary file, which the embedded engine can read in place. The file goes with the object.

    Only the path is pickled, so another process can make a table that this one never has to copy.
    """

    def __init__(self, table: pa.Table) -> None:
        handle, path = tempfile.mkstemp(".arrow")
        os.close(handle)
        self.__setstate__((path, table.schema))
        write_arrow(table, path)

    def __getstate__(self) -> tuple[str, pa.Schema]:
        return self.path, self.schema

    def __setstate__(self, state: tuple[str, pa.Schema]) -> None:
        self.path, self.schema = state
        self._removal = weakref.finalize(self, Path(self.path).unlink, missing_ok=True)

    def hand_over(self) -> None:
        """Stop this object from deleting the file, which now belongs to the copy that another process will unpickle."""
        self._removal.detach()

    def read(self) -> pa.Table:
        return from_bytes(pa.memory_map(self.path))


def structure_of(schema: pa.Schema) -> str:
    """The columns as the engine declares them."""
    return ", ".join(f"`{field.name}` {_engine_type(field.type, field.nullable)}" for field in schema)


def _engine_type(kind: pa.DataType, nullable: bool) -> str:
    if pa.types.is_list(kind):
        return f"Array({_engine_type(kind.value_type, False)})"
    if pa.types.is_dictionary(kind):
        return f"LowCardinality({_engine_type(kind.value_type, nullable)})"
    name = _ENGINE_TYPES[str(kind)]
    return f"Nullable({name})" if nullable else name
