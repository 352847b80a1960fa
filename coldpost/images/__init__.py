"""Image files in and out: their pixels, units and geometry."""
