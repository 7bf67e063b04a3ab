"""Each paper's method as a recipe for `glycue fit`. A recipe learns; `run` checks it and writes the card."""
