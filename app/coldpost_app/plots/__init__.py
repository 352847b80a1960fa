"""Figures, for the dashboard and the reports alike."""
