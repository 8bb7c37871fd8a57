"""Tables, costs and models in files."""
