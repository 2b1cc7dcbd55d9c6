"""Runs of float32 that a kernel keeps in SIMD registers.

Numba's own vectorised loops send every sum through memory, and are slow to start on short runs.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDE, NARROW = 56, 8  # seven AVX registers, which leaves room for operands; and one
REGISTER = ir.VectorType(ir.FloatType(), NARROW)


class Lanes(numba.types.Type):
    def __init__(self, width: int) -> None:
        self.registers = range(width // NARROW)
        super().__init__(f"lanes{width}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(REGISTER, len(lanes.registers)))


def _addresses(context: Any, builder: Any, kind: Any, values: Any, lanes: Lanes) -> list:
    first = cgutils.gep(
        builder, context.make_array(kind)(context, builder, values[0]).data, values[1]
    )
    first = builder.bitcast(first, REGISTER.as_pointer())
    return [cgutils.gep(builder, first, register) for register in lanes.registers]


@intrinsic(prefer_literal=True)
def load(_typing: Any, array: Any, _at: Any, width: Any) -> Any:
    """`array.flat[at : at + width]`, unchecked. The width must be a constant."""
    lanes = Lanes(width.literal_value)

    def code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, array, values, lanes)
        return cgutils.pack_array(builder, [builder.load(one, align=4) for one in addresses])

    return lanes(array, numba.int64, width), code


@intrinsic
def store(_typing: Any, array: Any, _at: Any, lanes: Any) -> Any:
    def code(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        for at, address in enumerate(_addresses(context, builder, array, values, lanes)):
            builder.store(builder.extract_value(values[2], at), address, align=4)

    return numba.void(array, numba.int64, lanes), code


@intrinsic
def plus_times(_typing: Any, lanes: Any, _factor: Any, others: Any) -> Any:
    """`lanes + factor * others`, for a single factor."""

    def code(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(REGISTER(None), values[1], ir.IntType(32)(0))
        factor = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), NARROW)(None))
        sums = []
        for at in lanes.registers:
            own, other = (builder.extract_value(side, at) for side in values[::2])
            product = builder.fmul(factor, other, flags=["fast"])
            sums.append(builder.fadd(own, product, flags=["fast"]))
        return cgutils.pack_array(builder, sums)

    return lanes(lanes, numba.float32, others), code
