"""Bright lesions by the method of Niemeijer et al. (2007): two kNN classifiers and a linear discriminant."""
