"""Slices that belong together, and how they are found in folders and archives."""
