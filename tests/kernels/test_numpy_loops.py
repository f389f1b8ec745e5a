import numba
import numpy as np

from envloom.kernels.numpy_loops import arcsinh, cos, dot, exp, log1p, sin, tanh, times_matrix


def test_functions_have_numpys_last_bit():
    compiled = numba.njit(lambda x: (arcsinh(x), cos(x), exp(x), log1p(x), sin(x), tanh(x)))
    values = 10 ** np.random.default_rng(0).uniform(-6, 2, 2000)
    ufuncs = (np.arcsinh, np.cos, np.exp, np.log1p, np.sin, np.tanh)
    ours = np.array([compiled(x) for x in values])
    assert np.array_equal(ours.T, [ufunc(values) for ufunc in ufuncs])
    assert np.array_equal(ours, [[ufunc(x) for ufunc in ufuncs] for x in values])


def test_products_have_numpys_last_bit():
    @numba.njit
    def products(one, three, matrix, long):
        return (
            dot(one, one),
            dot(long, long),
            times_matrix(one, matrix),
            times_matrix(three, matrix),
        )

    rng = np.random.default_rng(0)
    for length in list(range(1, 40)) * 10:
        (rows, matrix), long = rng.normal(size=(2, 3, 3)), rng.normal(size=length)
        ours = products(tuple(rows[0]), tuple(rows.flat), matrix.ravel(), long)
        theirs = rows[0].dot(rows[0]), long.dot(long), rows[0].dot(matrix), rows.dot(matrix).ravel()
        assert np.array_equal(np.hstack(ours), np.hstack(theirs))
