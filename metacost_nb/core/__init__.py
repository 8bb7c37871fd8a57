"""What every method shares: the encoded table, costs, the model, threads and the JIT."""
