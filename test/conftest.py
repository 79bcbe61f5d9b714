import pytest
import torch

pytest.register_assert_rewrite("test.commands", "test.support")


@pytest.fixture(autouse=True)
def _reproducible():
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the tests run side by side


@pytest.fixture(scope="session")
def task_models(tmp_path_factory):
    from test.bindings import task_models

    folder = tmp_path_factory.mktemp("tasks")
    task_models.write(folder)
    return folder
