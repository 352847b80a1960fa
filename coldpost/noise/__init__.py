"""The noise of a measurement: its model, its estimate, defects, and checks of what was removed. No network."""
