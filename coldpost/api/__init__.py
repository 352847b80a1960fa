"""The functions that `coldpost` exports."""
