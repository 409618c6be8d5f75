"""Colour fundus photographs."""
