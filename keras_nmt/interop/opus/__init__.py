"""Importing OPUS-MT's Marian models from the Hugging Face hub's file format."""
