"""Results as HTML and JSON."""
