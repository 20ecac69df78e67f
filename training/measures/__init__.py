"""Measures anything that scores texts, so that the model and its peers meet the same tests."""
