"""Talking to an EHR: what each vendor accepts, and all outgoing HTTP."""
