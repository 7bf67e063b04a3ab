"""The SMART app: one patient's assessment in full, inside the EHR."""
