"""Proposing `local_codes`: from what any source shows about a site's own codes, to a settings file."""
