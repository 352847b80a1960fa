"""Files in and out, units, samples, and simulated and estimated noise."""
