"""From torch weights to a bundle, and back."""
