"""What studies share: policy sets, posterior families, reference algorithms, published values."""
