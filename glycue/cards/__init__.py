"""Assessment -> CDS Hooks cards, and the FHIR resources in them."""
