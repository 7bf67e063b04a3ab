"""Checks any CDS Hooks service from outside."""
