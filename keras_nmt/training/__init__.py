"""Losses, optimizers, schedules, the compiled train step, the trainer and its callbacks."""
