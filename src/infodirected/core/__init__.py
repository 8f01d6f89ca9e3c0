"""The interfaces and data types that beliefs, policies and runners share."""
