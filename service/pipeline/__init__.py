"""Stages chained over many series."""
