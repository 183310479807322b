"""Writes the files in this folder with NumPy, so that the tests do not check warpdiff against itself."""

import pathlib

import numpy as np


def save(name, array, version=None):
    with open(pathlib.Path(__file__).with_name(name + ".npy"), "wb") as file:
        np.lib.format.write_array(file, array, version)


cube = np.arange(24).reshape(2, 3, 4)
save("float32", cube.astype("<f4"))
save("float32_v2_big", cube.astype(">f4"), (2, 0))
save("float32_v3_fortran", np.asfortranarray(cube.astype("<f4")), (3, 0))
save("float16_big_fortran", np.asfortranarray(cube.astype(">f2")))
save("int64_scalar", np.array(-7, "<i8"))
save("uint8_empty", np.zeros((0, 5), "u1"))
save("bool", np.array([True, False, True]))
fields = [("tag", "u1"), ("xy", ">f4", (2,)), ("größe", ">i2")]
save("records_big", np.array([(1, (2, 3), 4), (5, (6, 7), 8)], np.dtype(fields, align=True)), (3, 0))
save("text", np.array(["a", "b"]))
