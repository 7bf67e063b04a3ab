"""Fitting a model by any recipe: the plan, the checks against overfitting, and the card."""
