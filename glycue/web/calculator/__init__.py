"""The calculator: one person by a form, or many by a table."""
