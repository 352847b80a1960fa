"""What a page knows and what a user can do to it. Nothing here builds a widget."""
