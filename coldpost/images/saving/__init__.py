"""A result as a file like its source: its precision, its numbers and its format."""
