"""The systems that the library is built for."""

import platform
import sys
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Platform:
    name: str
    zig_target: str
    library: str
    godot_tags: str
    unreal_folder: str


PLATFORMS = {
    each.name: each
    for each in (
        Platform("linux", "x86_64-linux-gnu.2.27", "libtickmind.so", "linux.x86_64", "Linux"),
        Platform("linux-arm64", "aarch64-linux-gnu.2.27", "libtickmind.so", "linux.arm64", "LinuxArm64"),
        Platform("windows", "x86_64-windows-gnu", "tickmind.dll", "windows.x86_64", "Win64"),
        Platform("macos", "aarch64-macos.13.0-none", "libtickmind.dylib", "macos", "Mac"),
    )
}


def host_target() -> str:
    """Zig's name for a target whose programs run on this machine."""
    arm = platform.machine().lower() in ("aarch64", "arm64")
    if sys.platform == "win32":
        return PLATFORMS["windows"].zig_target  # Windows on Arm emulates it
    if sys.platform == "darwin":
        return PLATFORMS["macos"].zig_target if arm else "x86_64-macos.13.0-none"
    return PLATFORMS["linux-arm64" if arm else "linux"].zig_target
