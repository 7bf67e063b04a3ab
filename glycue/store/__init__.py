"""Assessments, the answers to their cards, and tokens already seen: in SQLite or PostgreSQL."""
