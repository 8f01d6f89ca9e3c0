"""Type aliases for NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type UInt64Array = NDArray[np.uint64]
type BoolArray = NDArray[np.bool_]
# In the signature of an interface, `FloatArray` has one axis and `FloatMatrix` has two.
type FloatMatrix = NDArray[np.float64]
