"""Arrays, argument checks, wording and atomic writes, which every layer uses."""
