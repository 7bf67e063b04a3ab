"""FHIR JSON into a record of resources, and those into the facts of a chart."""
