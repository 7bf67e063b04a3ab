"""The algorithms that recipes are made of: regression, LASSO, boosted trees and Bayesian networks."""
