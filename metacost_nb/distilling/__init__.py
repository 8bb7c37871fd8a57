"""One short rule list, taught by an ensemble."""
