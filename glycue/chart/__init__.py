"""A patient's chart, whatever its source: dated facts, the policy that makes a chart of them, and its predictors."""
