"""Creates HDF5 files with any file-creation property and format version."""

import ctypes
import functools
import os

import h5py
from h5py import h5f, h5p

ALL_SHARED_MESSAGES = 0x182A  # H5O_SHMESG_ALL_FLAG: dataspaces, types, fill values, filters, attributes
STRATEGIES = ["FSM_AGGR", "PAGE", "AGGR", "NONE"]


@functools.cache
def h5pys_library():
    with open("/proc/self/maps") as maps:
        paths = [line.split()[-1] for line in maps if "/libhdf5" in line and "_hl" not in line]
    return ctypes.CDLL(next((path for path in paths if "h5py" in path), paths[0]))


def call(function, properties, *arguments):
    """For the properties that h5py does not wrap."""
    assert getattr(h5pys_library(), function)(ctypes.c_int64(properties.id), *arguments) >= 0, function


def create(
    path,
    version="EARLIEST",
    user_block=0,
    track_order=False,
    sizes=(8, 8),
    tree_ranks=None,
    strategy="FSM_AGGR",
    persist=False,
    page_size=4096,
    smallest_shared=None,
    alignment=1,
):
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    low = getattr(h5f, f"LIBVER_{version}")
    access.set_libver_bounds(low, max(low, h5f.LIBVER_V110))
    access.set_alignment(1, alignment)
    creation.set_userblock(user_block)
    creation.set_sizes(*sizes)
    creation.set_file_space_strategy(getattr(h5f, f"FSPACE_STRATEGY_{strategy}"), persist, 1)
    creation.set_file_space_page_size(page_size)
    if track_order:
        creation.set_link_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
        creation.set_attr_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
    if tree_ranks:
        call("H5Pset_sym_k", creation, *tree_ranks[:2])
        call("H5Pset_istore_k", creation, tree_ranks[2])
    if smallest_shared is not None:
        call("H5Pset_shared_mesg_nindexes", creation, 1)
        call("H5Pset_shared_mesg_index", creation, 0, ALL_SHARED_MESSAGES, smallest_shared)
    return h5py.File(h5f.create(os.fsencode(path), h5f.ACC_TRUNC, fcpl=creation, fapl=access))


def draw_properties(draw):
    """Arguments for create(), in the formats that every supported HDF5 reads."""
    strategy, page_size = draw.choice(STRATEGIES[:2] * 2 + STRATEGIES), draw.choice([512, 4096, 65536])
    paged, persist = strategy == "PAGE", draw.random() < 0.5
    version = draw.choice(["EARLIEST", "V18", "V110"])
    length_size = 8 if persist or version == "V110" else draw.choice([4, 8])  # HDF5 mishandles the others
    return {
        "version": version,
        "user_block": draw.choice([0, 0, page_size if paged else 1024]),
        "track_order": draw.random() < 0.5,
        "sizes": (draw.choice([4, 8, 8]), length_size),
        "tree_ranks": draw.choice([None, None, (2, 1, 2), (64, 16, 128)]),
        "strategy": strategy,
        "persist": persist,
        "page_size": page_size if paged else 4096,
        "smallest_shared": draw.choice([None, None, 0, 20, 250]),
        "alignment": 1 if paged else draw.choice([1, 1, 1, 512]),
    }
