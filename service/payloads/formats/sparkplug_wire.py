"""The part of Sparkplug B's protobuf schema that carries readings. Imported on first use: protobuf loads slowly."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from ..samples import Refusal

# Text is declared as bytes, so that one badly encoded name does not cost a whole birth.
_SCHEMA = {
    "Payload": {1: "uint64 timestamp", 2: "repeated Metric metrics", 3: "uint64 seq"},
    "Metric": {
        1: "bytes name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        5: "bool is_historical",
        7: "bool is_null",
        9: "PropertySet properties",
        10: "oneof uint32 int_value",
        11: "oneof uint64 long_value",
        12: "oneof float float_value",
        13: "oneof double double_value",
        14: "oneof bool boolean_value",
        18: "oneof Template template_value",
    },
    "Template": {2: "repeated Metric metrics", 5: "bool is_definition"},
    "PropertySet": {1: "repeated bytes keys", 2: "repeated PropertyValue values"},
    "PropertyValue": {3: "uint32 int_value", 8: "bytes string_value"},
}


def _payload_class() -> Any:
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name, oneof_decl=[{"name": "value"}] if name == "Metric" else [])
        for number, declaration in fields.items():
            *label, kind, field = declaration.split()
            message.field.add(
                name=field,
                number=number,
                label=Field.LABEL_REPEATED if label == ["repeated"] else Field.LABEL_OPTIONAL,
                type="TYPE_MESSAGE" if kind in _SCHEMA else f"TYPE_{kind.upper()}",
                type_name=f".{kind}" if kind in _SCHEMA else None,
                oneof_index=0 if label == ["oneof"] else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def decode(payload: bytes) -> Any:
    try:
        return Payload.FromString(payload)
    except DecodeError:
        raise Refusal("bad_payload", "not a Sparkplug B protobuf message") from None
