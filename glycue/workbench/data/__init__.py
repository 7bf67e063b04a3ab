"""Where patients with a known outcome come from: a table, or NHANES."""
