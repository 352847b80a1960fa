"""PNG, JPEG and NumPy files."""
