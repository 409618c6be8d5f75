"""The pages for hospital IT."""
