"""The loops that run a policy on a belief: simulated, online or exact."""
