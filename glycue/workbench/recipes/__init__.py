"""Each paper's method as a recipe for `glycue fit`. A recipe learns; `fitting` checks it and writes the card."""
