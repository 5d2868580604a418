"""The record schema, file formats, validation, shards and splits."""
