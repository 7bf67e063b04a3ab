"""The pages that the service shows: the SMART app, the calculator and the monitor."""
