import pytest
import transformers as hf

import tallow
from test.tasks.support import save_model


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A Llama with random weights, its tokenizer, and the path of its program."""
    folder = tmp_path_factory.mktemp("small")
    model = save_model(folder, "llama", num_key_value_heads=2)
    tallow.compile_pretrained(folder, progress=False).save(folder / "chat.tlw")
    return model, hf.AutoTokenizer.from_pretrained(folder), folder / "chat.tlw"


@pytest.fixture
def chat(small):
    return tallow.Chat(tallow.load(small[2]), threads=1)
