"""OTLP's protobuf messages, with every text and attribute left as bytes.

With the stock classes, one invalid UTF-8 byte fails a whole request. An attribute that is still bytes can also key a
cache, so that a repeated one, such as a list of tool definitions, is decoded once.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2


def _lenient_classes(*originals: Any) -> list[Any]:
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        messages = list(file.message_type)
        for message in messages:
            messages.extend(message.nested_type)
            for field in message.field:
                if field.type == field.TYPE_STRING or field.type_name.endswith(".KeyValue"):
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(one.DESCRIPTOR.full_name)) for one in originals]


Request, LogsRequest, KeyValue = _lenient_classes(trace_pb2.TracesData, logs_pb2.LogsData, common_pb2.KeyValue)
