"""Results as files."""

from coldpost.export.result import describe, describe_hints, describe_input, encode_part, file_names

__all__ = ["describe", "describe_hints", "describe_input", "encode_part", "file_names"]
