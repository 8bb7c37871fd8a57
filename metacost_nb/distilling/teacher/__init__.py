"""Models that give the class probabilities which the student learns from."""
