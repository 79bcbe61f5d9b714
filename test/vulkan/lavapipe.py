"""Mesa's software device, under the validation layers and the layer of faults.cc."""

import ctypes
import functools
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAME = "llvmpipe"
# Then the other suites run their models on it too.
IS_EVERYWHERE = os.environ.get("TALLOW_TEST_VULKAN") == "1"


@functools.cache
def folder():
    script = "source tools/environment.sh && vulkan_environment && echo $cache/vulkan"
    given = os.environ.get("TALLOW_TEST_LAVAPIPE")
    return Path(
        given or subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip()
    )


def environment(scratch):
    """For a process that has not started Vulkan. What validation finds goes to a file there."""
    layer = {
        "name": "VK_LAYER_TALLOW_faults",
        "type": "GLOBAL",
        "library_path": str(folder() / "lib/libfaults.so"),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "faults",
        "functions": {"vkNegotiateLoaderLayerInterfaceVersion": "Negotiate"},
    }
    (scratch / "layers").mkdir()
    (scratch / "layers/faults.json").write_text(
        json.dumps({"file_format_version": "1.2.0", "layer": layer})
    )
    (scratch / "validation.log").touch()
    (driver,) = folder().glob("share/vulkan/icd.d/lvp_icd*.json")
    return {
        "TALLOW_VULKAN_DEVICE": NAME,
        "VK_DRIVER_FILES": str(driver),
        # The first is nearest to Tallow, so it holds Tallow to the limits that the second reports.
        "VK_LAYER_PATH": f"{folder()}/share/vulkan/explicit_layer.d:{scratch}/layers",
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation:VK_LAYER_TALLOW_faults",
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
        "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
        "VK_KHRONOS_VALIDATION_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG",
        "VK_KHRONOS_VALIDATION_LOG_FILENAME": str(scratch / "validation.log"),
        "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error",
        "VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING": "false",
        "MESA_SHADER_CACHE_DIR": str(folder() / "shader_cache"),
    }


def child_environment(scratch, **more):
    return os.environ | environment(scratch) | {"LD_LIBRARY_PATH": str(folder() / "lib")} | more


def start(scratch):
    """Sets this process up. Tallow then finds the loader by its name."""
    os.environ.update(environment(scratch))
    if not IS_EVERYWHERE:
        del os.environ["TALLOW_VULKAN_DEVICE"]
    ctypes.CDLL(str(folder() / "lib/libvulkan.so.1"))


def findings(scratch):
    """Since the last call."""
    text = (scratch / "validation.log").read_text(errors="replace")
    (scratch / "validation.log").write_text("")
    return text.strip("\0\n")[:5000]


def count(name):
    function = ctypes.CDLL(str(folder() / "lib/libfaults.so")).CountOf
    function.restype = ctypes.c_uint64
    return function(name.encode())
