"""Risk models: their files, and inference and explanation. Fitting lives in `glycue.workbench`."""
