"""Corpora, teachers, the training loop and evaluation."""
