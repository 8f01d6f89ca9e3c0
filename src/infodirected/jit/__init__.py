"""Numba infrastructure. Nothing here depends on the bandit model."""

import numba

if numba.config.DISABLE_JIT:
    raise ImportError(
        "infodirected cannot run with NUMBA_DISABLE_JIT set, because its SIMD kernels exist only "
        "as compiled code. Unset it; to debug your own class, remove its @compiled decorator"
    )
