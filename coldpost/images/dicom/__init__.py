"""DICOM files: reading them, and writing derived instances."""
