"""FHIR JSON -> Record (the resources) -> Chart (dated facts) -> predictors."""
