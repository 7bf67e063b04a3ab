"""Data sets and fitting. It needs the `workbench` extra."""
