"""Exporting models for other applications, and importing OPUS-MT models."""
