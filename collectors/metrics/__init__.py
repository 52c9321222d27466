"""Scrapes operator metrics."""
