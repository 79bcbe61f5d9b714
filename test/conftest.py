import pytest
import torch

from test.vulkan import lavapipe

pytest.register_assert_rewrite("test.commands", "test.support")


def pytest_collection_modifyitems(items):
    need_subnormals = ("test_softmax_keeps_its_tail", "test_matches_pytorch[special functions]")
    for item in items if lavapipe.IS_EVERYWHERE else ():
        if item.name in need_subnormals:
            item.add_marker(pytest.mark.xfail(reason="a GPU flushes subnormals", strict=True))


@pytest.fixture(autouse=True)
def _reproducible():
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the tests run side by side


@pytest.fixture(scope="session")
def vulkan_findings(tmp_path_factory):
    """Starts lavapipe. Gives a function for what the validation layers have found."""
    scratch = tmp_path_factory.mktemp("vulkan")
    lavapipe.start(scratch)
    return lambda: lavapipe.findings(scratch)


@pytest.fixture(autouse=lavapipe.IS_EVERYWHERE)
def _validated(vulkan_findings):
    yield
    assert vulkan_findings() == ""


@pytest.fixture(scope="session")
def task_models(tmp_path_factory):
    from test.bindings import task_models

    folder = tmp_path_factory.mktemp("tasks")
    task_models.write(folder)
    return folder
