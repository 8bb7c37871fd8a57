"""The student that learns a list of rules. Read student.py first, then search.py and state.py."""
