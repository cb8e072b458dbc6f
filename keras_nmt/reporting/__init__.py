"""Attention plots and the experiment report."""
