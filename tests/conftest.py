import sys

import matplotlib as mpl
from absl import logging
from hypothesis import HealthCheck, settings

mpl.use("agg")
# Optax imports absl, whose handler would close pytest's capture file when Hydra resets logging.
logging.get_absl_handler().python_handler.stream = sys.__stderr__
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
