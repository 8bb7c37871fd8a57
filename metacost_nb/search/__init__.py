"""Optimisers that need no gradient: particle swarm, genetic algorithm, annealing."""
