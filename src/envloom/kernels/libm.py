"""The C library's own `sin`, `cos` and `pow` for kernels, as NumPy's and Python's scalars use them.

LLVM would turn `pow(x, 2)` into a product, and a sine beside a cosine into `sincos`. Either now and
then differs in the last bit.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from envloom.kernels.machine import intrinsic


def _call_of(name: str, signature: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        declared = ir.FunctionType(kind, [kind] * len(arguments))
        function = cgutils.get_or_insert_function(builder.module, declared, name)
        function.attributes.add("nobuiltin")
        return builder.call(function, arguments)

    return signature, generate


@intrinsic
def sin(context: Any, x: Any) -> Any:
    return _call_of("sin", types.float64(types.float64))


@intrinsic
def cos(context: Any, x: Any) -> Any:
    return _call_of("cos", types.float64(types.float64))


@intrinsic
def fma(context: Any, x: Any, y: Any, addend: Any) -> Any:
    """x * y + addend, rounded once."""
    real = types.float64
    return real(real, real, real), lambda context, builder, _, values: builder.fma(*values)


@intrinsic
def power(context: Any, base: Any, exponent: Any) -> Any:
    """In the precision of `base`."""
    return _call_of("powf" if base == types.float32 else "pow", base(base, base))
