"""Chart -> Assessment: which test, whether it is due, and why."""
