"""Types, directions, gaps, several keys and indices."""

import h5py
import numpy as np
import pytest
from harness import has_gpu, report, run, sort
from matrices import FIELDS, FLOAT_TYPES, INTEGER_TYPES, awkward, read, write, write_fields
from oracle import sort_and_check, stored_bytes


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_any_number_of_ranks_gives_numpys_stable_sort(ranks, device):
    write_fields()
    sort_and_check(*FIELDS, "--batch-size", "4K", ranks=ranks, device=device)
    assert np.array_equal(read("out.h5", "order"), np.argsort(read("in.h5"), kind="stable"))


def test_more_ranks_than_rows(device):
    write_fields(shape=(2, 9))
    sort_and_check(*FIELDS, "--batch-size", "1", ranks=5, device=device)


@pytest.mark.parametrize(
    "dtype", [*INTEGER_TYPES, *FLOAT_TYPES, "?", ">i2", ">u4", ">i8", ">f2", ">f4", ">f8"]
)
def test_every_type_alone_and_descending_with_indices(dtype, device):
    write(keys=awkward((20, 77), dtype))
    sort_and_check(device=device)
    sort_and_check("--descending", "--indices", "order", "--force", device=device)


@pytest.mark.parametrize("length", [1, 2, 33, 100, 129, 1000, 4096, 70_001])
def test_row_lengths(length, device):
    write_fields(shape=(5, length))
    sort_and_check(*FIELDS, device=device)


def test_a_lone_keys_bits_do_not_depend_on_how_it_ran(device):
    write(keys=awkward((64, 300), "f4"))
    sort("--threads", "1", env={"ROWSORT_CPU": "portable"}, output="plain.h5")
    sort_and_check("--memory", "64K", ranks=3, device=device)
    assert read("out.h5").tobytes() == read("plain.h5").tobytes()


def test_later_keys_break_ties_each_in_its_direction(device):
    random = np.random.default_rng(1)
    write(a=random.integers(0, 3, (30, 200), "u1"), b=awkward((30, 200), ">f8"), c=awkward((30, 200), "i4"))
    sort_and_check("--key", "a", "--key-desc", "/b", "--key=c", "--indices", "new/group/order", device=device)


@pytest.mark.parametrize("direction", ["--key", "--key-desc"])
def test_gaps_go_last_in_input_order(direction, device):
    write(
        keys=np.array([[-9, 3, np.nan, 1e20, -5, 7.5, -9, 0.1]], "f4"),
        attributes={"_FillValue": -9, "missing_value": [1e20]},
    )
    sort_and_check(direction, "keys", "--missing", "0.1", "--indices", "order", device=device)
    assert list(read("out.h5", "order")[0, 3:]) == [0, 2, 3, 6, 7]


def test_unsigned_attribute_and_raw(device):
    write(keys=np.array([[-1, -2, 5, 0]], "i1"), attributes={"_Unsigned": "true", "_FillValue": np.int8(5)})
    sort(device=device)
    assert read("out.h5").tolist() == [[0, -2, -1, 5]]
    sort("--force", "--missing", "254", device=device)
    assert read("out.h5").tolist() == [[0, -1, -2, 5]]
    sort("--force", "--raw", device=device)
    assert read("out.h5").tolist() == [[-2, -1, 0, 5]]


def test_hdf5s_own_fill_value_is_no_gap():
    write(keys=np.array([[3, -7, 1]]), storage={"fillvalue": -7})
    sort()
    assert read("out.h5").tolist() == [[-7, 1, 3]]


def test_missing_values_keep_all_64_bits(device):
    write(keys=np.array([[2**64 - 2, 2**64 - 1, 2**64 - 3]], "u8"))
    sort("--missing", 2**64 - 2, device=device)
    assert read("out.h5").tolist() == [[2**64 - 3, 2**64 - 1, 2**64 - 2]]


def write_typed(stored_type, data):
    with h5py.File("in.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"keys", stored_type, h5py.h5s.create_simple(data.shape))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, data, stored_type)


def sorted_words(dtype):
    with h5py.File("out.h5") as file:
        return stored_bytes(file["keys"]).view(dtype)[..., 0]


@pytest.mark.parametrize(("first_bit", "mantissa"), [(0, 7), (2, 5)], ids=["bfloat16", "padded"])
def test_floats_that_numpy_lacks(first_bit, mantissa, device):
    stored_type = h5py.h5t.IEEE_F32LE.copy()
    stored_type.set_fields(15, 7, 8, first_bit, mantissa)
    stored_type.set_size(2)
    words = (awkward((9, 50), "f4").view("u4") >> 16).astype("u2")
    write_typed(stored_type, words)
    sort("--indices", "order", "--missing", "1", "--verify", device=device)
    values = ((words >> first_bit << first_bit).astype("u4") << 16).view("f4")
    order = np.argsort(np.where(values == 1, np.nan, values), kind="stable")
    assert np.array_equal(sorted_words("u2"), np.take_along_axis(words, order, 1))


def test_padding_bits_move_but_do_not_count(device):
    stored_type = h5py.h5t.STD_I32BE.copy()
    stored_type.set_precision(11)
    stored_type.set_offset(5)
    words = awkward((9, 50), ">i4")
    write_typed(stored_type, words)
    sort("--verify", device=device)
    order = np.argsort(words.astype("i4") << 16 >> 21, kind="stable")
    assert np.array_equal(sorted_words(">i4"), np.take_along_axis(words, order, 1))


@pytest.mark.parametrize(("index_type", "length"), [("uint8", 256), ("uint16", 65_536), ("int64", 10)])
def test_index_types_up_to_their_limits(index_type, length, device):
    write(keys=awkward((2, length)))
    sort_and_check("--indices", "order", "--index-type", index_type, device=device)


@pytest.mark.parametrize(("length", "kernel"), [(100, "warp"), (4096, "block")])
def test_the_gpu_takes_its_kernel_for_the_length(length, kernel):
    if not has_gpu():
        pytest.skip("no GPU")
    write(keys=awkward((50, length)))
    result = sort_and_check("--report", "report.json", device="gpu")
    assert report()["ranks"][0]["method"] == kernel
    assert f"{kernel} kernel" in result.stderr


def test_auto_says_when_it_took_the_cpu():
    write_fields()
    assert (
        "on the CPU" in run("sort", "in.h5", "-o", "out.h5", *FIELDS, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    )
