"""What a predictor is, whichever kind of record it comes from: declarations, units and formulas."""
