"""Splits, export, write-back and fine-tuning of the open study."""
