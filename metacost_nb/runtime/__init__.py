"""All that touches Numba, threads and the batching of long jobs."""
