"""Each paper's analysis run again on open data, and the built-in models that come of it."""
