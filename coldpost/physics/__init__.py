"""How a measurement came about: its noise, its defects, and their estimates. No network."""
