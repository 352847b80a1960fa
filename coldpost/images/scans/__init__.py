"""The inputs of a restoration: raw projections, sinograms, angles and masks."""
