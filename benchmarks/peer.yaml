name: three values
version: "1"
features:
  glucose: {fhir_resource: Observation, code: 2345-7, code_system: "http://loinc.org"}
  bmi: {fhir_resource: Observation, code: 39156-5, code_system: "http://loinc.org"}
  hdl: {fhir_resource: Observation, code: 2085-9, code_system: "http://loinc.org"}
