"""Statistics on arrays. Every one takes weights."""
