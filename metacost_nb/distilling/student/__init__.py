"""The search for a short rule list of low risk."""
