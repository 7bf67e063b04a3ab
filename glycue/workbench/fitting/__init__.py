"""Fitting logistic models, and checking them on their own data."""
