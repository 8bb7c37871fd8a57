"""Refitting: a model that is already in use changes only by edits that are shown to pay."""
