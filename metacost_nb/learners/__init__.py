"""The registry of learners, and the adapter for a user's own classifier."""
