"""Tables as people save them (CSV, xlsx, Parquet): reading, their predictors, scoring and writing."""
