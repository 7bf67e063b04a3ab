"""OMOP and other long tables into facts, and nothing else. DuckDB reads, joins and filters them."""
