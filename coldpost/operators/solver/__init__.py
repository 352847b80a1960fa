"""Least squares, and what data leave open, for any operator."""
