"""The student that learns a points scorecard. Read student.py first."""
