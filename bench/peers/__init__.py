"""The peers that our speed is measured beside."""
