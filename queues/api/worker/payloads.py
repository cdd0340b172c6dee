"""A payload is an envelope, `{"codec": "avro", "blob": ...}`, or any other JSON value.

Both are stored and served as they came. The Durable Workflow SDKs read only envelopes, and would
fail a job or drop a result that is plain JSON, so for them it is wrapped in one.
"""

import base64
import io
from typing import Any

import fastavro

PLAIN = "json"
AVRO = "avro"
HEADER = bytes.fromhex("c301e2a33dff55802237")  # Avro's marker, then the schema's fingerprint.

# For each Python type: its record, that record's one field, and the field's Avro type.
BRANCHES: dict[type, tuple[str, str, Any]] = {
    bool: ("BooleanValue", "boolean", "boolean"),
    int: ("LongValue", "long", "long"),
    float: ("DoubleValue", "double", "double"),
    bytes: ("BytesValue", "bytes", "bytes"),
    str: ("StringValue", "string", "string"),
    list: ("ArrayValue", "items", {"type": "array", "items": "Value"}),
    dict: ("MapValue", "entries", {"type": "map", "values": "Value"}),
}
RECORDS = [
    {"type": "record", "name": record, "fields": [{"name": field, "type": kind}]}
    for record, field, kind in BRANCHES.values()
]
SCHEMA = fastavro.parse_schema(
    {"type": "record", "name": "Value", "fields": [{"name": "value", "type": ["null", *RECORDS]}]}
)


def codec_of(payload: Any) -> str:
    is_envelope = isinstance(payload, dict) and payload.get("codec") == AVRO and "blob" in payload
    return AVRO if is_envelope else PLAIN


def enveloped(payload: Any) -> Any:
    """A value that Avro cannot hold, such as a 70-bit integer, stays plain."""
    if codec_of(payload) == AVRO:
        return payload
    encoded = io.BytesIO()
    try:
        fastavro.schemaless_writer(encoded, SCHEMA, _tagged(payload))
    except (OverflowError, ValueError):
        return payload
    return {"codec": AVRO, "blob": base64.b64encode(HEADER + encoded.getvalue()).decode()}


def _tagged(value: Any) -> dict[str, Any]:
    if value is None:
        return {"value": None}
    record, field, _ = BRANCHES[type(value)]
    if isinstance(value, list):
        value = [_tagged(item) for item in value]
    elif isinstance(value, dict):
        value = {key: _tagged(item) for key, item in value.items()}
    return {"value": (record, {field: value})}
