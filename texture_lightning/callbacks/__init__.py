"""Adapters between a Trainer and work that also runs without one."""
