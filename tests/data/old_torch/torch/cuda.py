"""As on a machine with no driver."""

from typing import NoReturn


def is_available() -> bool:
    return False


def device_count() -> int:
    return 0


def init(*device: object) -> NoReturn:
    raise RuntimeError("Found no NVIDIA driver on your system.")


current_device = get_device_capability = get_device_name = get_device_properties = init
