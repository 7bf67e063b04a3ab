"""The monitor: what came of the cards, and whether the model still fits."""
