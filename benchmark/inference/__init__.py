"""Using a stored run: forecasts, streams, free runs, inversion and export."""
