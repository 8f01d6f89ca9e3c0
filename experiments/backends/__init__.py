"""The result cache, the cluster connection and the provenance of results."""
