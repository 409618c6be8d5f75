"""The values that pass between a pipeline and the rest of the product."""
