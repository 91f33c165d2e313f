"""Runs PTX on a real GPU, through its driver's API."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from .case import KERNEL_NAME, KernelError

NAME_SIZE = 256


class DriverError(KernelError):
    """A call of the driver has failed."""


class Card:
    """The first GPU."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)

        device = c_int()
        context = c_void_p()
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)

        name = ctypes.create_string_buffer(NAME_SIZE)
        self.call("cuDeviceGetName", name, NAME_SIZE, device)
        self.name = name.value.decode()

    def call(self, function: str, *arguments: Any) -> None:
        status = getattr(self.driver, function)(*arguments)
        if status != 0:
            name = c_char_p()
            self.driver.cuGetErrorName(status, byref(name))
            raise DriverError(f"{function} gave {(name.value or b'an unknown error').decode()}")

    def run(self, ptx: str, threads: int, memory: bytes) -> bytes:
        module = c_void_p()
        kernel = c_void_p()
        self.call("cuModuleLoadData", byref(module), ptx.encode())
        self.call("cuModuleGetFunction", byref(kernel), module, KERNEL_NAME.encode())

        address = c_uint64()
        size = c_size_t(len(memory))
        self.call("cuMemAlloc_v2", byref(address), size)
        self.call("cuMemcpyHtoD_v2", address, memory, size)

        parameters = (c_void_p * 1)(ctypes.addressof(address))
        self.call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, 0, None, parameters, None)

        result = ctypes.create_string_buffer(len(memory))
        self.call("cuMemcpyDtoH_v2", result, address, size)
        self.call("cuMemFree_v2", address)
        self.call("cuModuleUnload", module)
        return result.raw
