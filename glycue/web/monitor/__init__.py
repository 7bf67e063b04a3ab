"""The monitor: what became of the cards, and whether the model still fits."""
