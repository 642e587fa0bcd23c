"""Simulated corrections, on which the refiner is trained and measured."""
