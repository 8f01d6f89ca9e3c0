"""Makes `python experiments/run.py` import the package from its own directory.

That directory precedes site-packages in `sys.path`, in the script and in its child processes. So
this module shadows a copy from `pip install .`, which lacks the files added or edited since, and
replaces itself by the package.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location(__name__, Path(__file__).with_name("__init__.py"))
assert _spec and _spec.loader
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
