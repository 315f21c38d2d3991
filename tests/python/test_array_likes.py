"""Whatever NumPy can read is taken, unless that would lose a mask or a unit."""

import numpy as np
import pytest

import rowsort

pd, xr, h5py, dask, pint = map(pytest.importorskip, ["pandas", "xarray", "h5py", "dask.array", "pint"])
units, masked, table = (pytest.importorskip(f"astropy.{name}") for name in ("units", "utils.masked", "table"))

VALUES = [3, 1, 2, 9, 7]


@pytest.fixture(params=["list", "series", "data array", "dataset", "dask", "column"])
def make(request, tmp_path):
    with h5py.File(tmp_path / "arrays.h5", "w") as file:
        yield {
            "list": list,
            "series": lambda values: pd.Series(values, ["mask", "unit", "units", "d", "e"][: len(values)]),
            "data array": lambda values: xr.DataArray(values, attrs={"units": "K"}),
            "dataset": lambda values: file.create_dataset(str(len(file)), data=values),
            "dask": lambda values: dask.from_array(np.array(values), 2),
            "column": table.Column,
        }[request.param]


def test_every_argument_may_be_array_like(make):
    x, offsets = make(VALUES), make([0, 3, 5])
    assert rowsort.sort(x, offsets=offsets).tolist() == [1, 2, 3, 7, 9]
    assert rowsort.top_k(x, k=1)[1].tolist() == [3]
    assert rowsort.sort_by(x, make([0.5, 1, 2, 3, 4]))[1].tolist() == [1, 2, 0.5, 4, 3]
    assert rowsort.rank(x).tolist() == [3, 1, 2, 5, 4]
    assert np.asarray(rowsort.quantile(x, make([0.5, 1]))).tolist() == [3, 9]
    assert rowsort.median(x, offsets=offsets).tolist() == [2, 8]


def test_the_unit_of_a_time_is_kept():
    times = pd.to_datetime(["2024-03-03", None, "2024-03-01"])
    for x in (times, pd.Series(times)):
        assert rowsort.nanmedian(x) == np.datetime64("2024-03-02")


MASKED = np.ma.masked_equal(VALUES, 9)
METRES = pint.UnitRegistry().Quantity(np.array(VALUES), "m")


@pytest.mark.parametrize(
    ("x", "loss"),
    [
        (MASKED, "mask"),
        ([MASKED, MASKED], "mask"),
        ([[1.0, np.ma.masked]], "mask"),
        (dask.from_array(MASKED, 2), "mask"),
        (masked.Masked(np.array(VALUES), mask=MASKED.mask), "mask"),
        (table.MaskedColumn(MASKED), "mask"),
        (VALUES * units.m, "unit"),
        ([VALUES * units.m, VALUES * units.km], "unit"),
        (table.Column(VALUES, unit="m"), "unit"),
        (METRES, "unit"),
        (xr.DataArray(METRES), "unit"),
    ],
)
def test_a_mask_or_a_unit_is_refused(x, loss):
    for call in (
        rowsort.sort,
        rowsort.nanmedian,
        lambda x: rowsort.sort_by(VALUES, x),
        lambda q: rowsort.quantile(VALUES, q),
    ):
        with pytest.raises(TypeError, match=loss):
            call(x)


@pytest.mark.parametrize("chunks", [None, {"time": 7, "y": 2}])
def test_xarray_calls_the_functions_as_they_are(chunks):
    plain = xr.DataArray(np.random.default_rng(0).random((20, 3, 4)), dims=["time", "y", "x"])
    plain[3, 0] = np.nan
    data = plain.chunk(chunks) if chunks else plain
    reduced = data.reduce(rowsort.nanquantile, "time", q=0.9)
    assert (reduced.chunks is None) == (chunks is None)
    xr.testing.assert_allclose(reduced, plain.quantile(0.9, "time").drop_vars("quantile"))
    xr.testing.assert_allclose(
        data.reduce(rowsort.median, ["x", "time"]), plain.median(["x", "time"], skipna=False)
    )
    xr.testing.assert_allclose(data.reduce(rowsort.nanmedian), plain.median())
    for how in ("allowed", "parallelized"):
        whole = data.chunk(time=-1) if chunks else data
        options = {"input_core_dims": [["time"]], "kwargs": {"axis": -1}, "dask": how}
        xr.testing.assert_allclose(xr.apply_ufunc(rowsort.nanmedian, whole, **options), plain.median("time"))


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 1, (2, 0)])
def test_quantiles_of_a_dask_array_are_lazy(axis, keepdims):
    x, options = (
        np.random.default_rng(0).integers(0, 99, (6, 5, 4)),
        {"method": "lower", "keepdims": keepdims},
    )
    lazy = rowsort.quantile(dask.from_array(x, 3), [0.1, 0.5], axis=axis, **options)
    expected = np.quantile(x, [0.1, 0.5], axis=axis, **options)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


def test_groups_of_a_dask_array():
    x, options = (
        np.random.default_rng(0).random((4, 30)),
        {"axis": 1, "groups": np.arange(30) % 7, "window": 3},
    )
    lazy = rowsort.nanquantile(dask.from_array(x, 3), [0.1, 0.5], **options)
    assert lazy.shape == (2, 4, 7)
    np.testing.assert_array_equal(lazy.compute(), rowsort.nanquantile(x, [0.1, 0.5], **options))
