"""All that a reader can see of an HDF5 file, as plain values that compare equal between faithful copies."""

import h5py
import numpy as np
from h5py import h5l, h5o


def address(item):
    return h5o.get_info(item.id).addr


class Describer:
    """Objects are known by the first path that leads to them, so that their addresses do not matter."""

    def __init__(self, file, without_data):
        self.file, self.without_data = file, without_data
        self.paths, self.objects = {}, []
        self.find("/", file["/"])

    def find(self, path, item):
        if address(item) in self.paths:
            return
        self.paths[address(item)] = path
        self.objects.append((path, item))
        for name in sorted(item) if isinstance(item, h5py.Group) else []:
            if isinstance(item.get(name, getlink=True), h5py.HardLink):
                self.find(f"{path.rstrip('/')}/{name}", item[name])

    def value(self, value):
        if isinstance(value, h5py.Reference):
            if not value:
                return None
            target = self.file[value]
            region = isinstance(value, h5py.RegionReference)
            bounds = h5py.h5r.get_region(value, target.id).get_select_bounds() if region else None
            return self.paths[address(target)], bounds
        if not isinstance(value, np.ndarray | np.generic):
            return value
        if not value.dtype.hasobject:
            return str(value.dtype), value.shape, value.tobytes()
        return [self.value(part) for part in (value if isinstance(value, np.void) else value.ravel())]

    def type(self, stored):
        committed = stored.committed() and self.paths.get(h5o.get_info(stored).addr, "anonymous")
        return committed, stored.get_class(), stored.get_size()

    def link(self, group, name):
        link, info = group.get(name, getlink=True), group.id.links.get_info(name.encode())
        if info.type == h5l.TYPE_HARD:
            return name, info.cset, self.paths[address(group[name])]
        return name, info.cset, link.path, getattr(link, "filename", None)

    def dataset(self, item):
        creation = item.id.get_create_plist()
        filters = [creation.get_filter(i)[:3] for i in range(creation.get_nfilters())]
        storage = (
            creation.get_layout(),
            creation.get_alloc_time(),
            creation.get_fill_time(),
            item.chunks,
            filters,
        )
        fill = self.value(item.fillvalue) if item.dtype.names is None and item.dtype.kind != "V" else None
        return self.type(item.id.get_type()), item.maxshape, storage, fill, self.value(item[()])

    def attribute(self, item, name):
        value = item.attrs[name]
        if (
            name == "REFERENCE_LIST"
        ):  # attaching a scale rewrites it, in a type that depends on HDF5's version
            return name, [(self.value(dataset), int(axis)) for dataset, axis in value]
        return name, self.type(item.attrs.get_id(name).get_type()), self.value(value)

    def object(self, path, item):
        attributes = [self.attribute(item, name) for name in item.attrs if name != "rowsort"]
        comment = self.file.id.get_comment(path.encode())
        if isinstance(item, h5py.Group):
            return attributes, comment, [self.link(item, name) for name in item]
        has_data = isinstance(item, h5py.Dataset) and path not in self.without_data
        return attributes, comment, self.dataset(item) if has_data else None


def structure(path, without_data=()):
    with h5py.File(path) as file:
        describer, creation = Describer(file, without_data), file.id.get_create_plist()
        with open(path, "rb") as raw:
            user_block = raw.read(file.userblock_size)
        properties = (
            creation.get_version()[0],
            creation.get_sizes(),
            creation.get_file_space_strategy(),
            user_block,
        )
        return {"file": properties} | {name: describer.object(name, item) for name, item in describer.objects}
