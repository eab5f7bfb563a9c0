"""OTLP's own protobuf schema, retyped so that reading it makes as few Python objects as possible."""

from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

ABSENT = b"absent"
"""What an outline has for `events` or `links` if the span has none. No message is encoded like this."""

_Field = descriptor_pb2.FieldDescriptorProto
_Change = Callable[[descriptor_pb2.DescriptorProto, _Field], None]


def _classes(originals: tuple[Any, ...], *changes: _Change, syntax: str = "proto3") -> list[Any]:
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        file.syntax = syntax
        messages = list(file.message_type)
        for message in messages:
            messages.extend(message.nested_type)
            for field in message.field:
                for change in changes:
                    change(message, field)
        pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(one.DESCRIPTOR.full_name)) for one in originals]


def _retype(field: _Field, kind: "_Field.Type.ValueType") -> None:
    field.type = kind
    field.ClearField("type_name")


def _lenient(message: descriptor_pb2.DescriptorProto, field: _Field) -> None:
    """Leaves text and attributes as bytes.

    With the stock classes, one invalid UTF-8 byte fails a whole request. And an attribute that is still bytes
    can key a cache, so that a repeated one, such as a list of tool definitions, is decoded once.
    """
    if field.type == _Field.TYPE_STRING or field.type_name.endswith(".KeyValue"):
        _retype(field, _Field.TYPE_BYTES)


def _outlined(message: descriptor_pb2.DescriptorProto, field: _Field) -> None:
    """Reading a message or a list costs four times as much as reading bytes, even where it is empty."""
    if field.type == _Field.TYPE_ENUM:
        # Only proto2 has defaults, and it would drop a number that its enum lacks.
        _retype(field, _Field.TYPE_INT32)
    elif message.name == "Span" and field.name == "status":
        _retype(field, _Field.TYPE_BYTES)
    elif message.name == "Span" and field.name in ("events", "links"):
        _retype(field, _Field.TYPE_BYTES)
        field.label, field.default_value = _Field.LABEL_OPTIONAL, ABSENT.decode()


def _in_columns(message: descriptor_pb2.DescriptorProto, field: _Field) -> None:
    """Messages that follow each other are read as one, in which a repeated field has the values of them all."""
    if (message.name, field.name) in (("KeyValue", "key"), ("AnyValue", "string_value")):
        field.label = _Field.LABEL_REPEATED
        field.ClearField("oneof_index")


Request, KeyValue, Status = _classes((trace_pb2.TracesData, common_pb2.KeyValue, trace_pb2.Status), _lenient)
(Outline,) = _classes((trace_pb2.TracesData,), _lenient, _outlined, syntax="proto2")
(KeyValueColumns,) = _classes((common_pb2.KeyValue,), _in_columns)
