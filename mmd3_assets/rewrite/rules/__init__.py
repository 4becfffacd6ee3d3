"""Dialect rules, grouped by kind. Each finds the places where its feature can apply."""
