"""The fitting functions and the mean cost, in the forms that scikit-learn takes."""
