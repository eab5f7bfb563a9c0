"""Reads and writes OTLP's protobuf and JSON encodings."""
