"""The ids and the text are those of the `tokenizers` library."""

import functools
import json
import random

import huggingface_hub
import pytest
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

import tallow
from test.tasks.support import PROSE

ALL = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
PARTS = [
    *" \t\n\r\0\x1f\x85\xa0\u3000\u200b\u200d\ufeff\ufffd\u2581.,!?-_'#0179aeIZ",
    *"\u0130\u03a3\xdf\u017f\xe9\u0301\u0323\u0345\ufb01\u2460\u0663\u4e2d\u3042\uac01\u1100\u1161\u11a8\u11a7\u0915\u094d\u0937",
    *(
        "\U0001f469",
        "\U0001f3fd",
        "\U0001f1e9\U0001f1ea",
        "\ufe0f",
        "\r\n",
        "   ",
        "'s",
        "'LL",
        " do not",
        "....",
        "12345",
    ),
    *(
        "<s>",
        "</s>",
        "<mask>",
        "[CLS]",
        "[UNK]",
        "<unk>",
        "<|endoftext|>",
        "<0x41>",
        "<pad",
        "ab",
        "Added",
        "##",
    ),
    *(" the", " statement", "class", "aaaaaaa", "-------"),
]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PUBLISHED = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai/whisper-tiny",
]


def texts(count):
    own = random.Random(0)
    yield from ("", " ", PROSE[:3000])
    for _ in range(count):
        yield "".join(
            own.choice(PARTS if own.random() < 0.9 else ALL[:70000])
            for _ in range(own.randrange(14))
        )


def check(reference, path, samples):
    own, draws = tallow.Tokenizer(path), random.Random(1)
    for text in samples:
        ids = reference.encode(text).ids
        assert own.encode(text) == ids, ascii(text)
        for some in (ids, [draws.randrange(reference.get_vocab_size() + 2) for _ in range(4)]):
            assert own.decode(some) == reference.decode(some), some


def check_built(tokenizer, folder, samples):
    path = str(folder / "tokenizer.json")
    tokenizer.save(path)
    check(tokenizers.Tokenizer.from_file(path), path, samples)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published(name):
    path = huggingface_hub.hf_hub_download(name, "tokenizer.json")
    check(tokenizers.Tokenizer.from_file(path), path, texts(3000))


def bytewise(normalizer=None, pre_tokenizer=None):
    """Its ids show each byte, and where each word ends."""
    alphabet = sorted(pre.ByteLevel.alphabet())
    vocabulary = {token: i for i, token in enumerate([*alphabet, *(c + "$" for c in alphabet)])}
    tokenizer = tokenizers.Tokenizer(models.BPE(vocabulary, [], end_of_word_suffix="$"))
    tokenizer.normalizer = normalizer
    steps = [pre_tokenizer] if pre_tokenizer else []
    tokenizer.pre_tokenizer = pre.Sequence(
        [*steps, pre.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    return tokenizer


def t5_normalizer():
    return tokenizers.Tokenizer.from_pretrained("google-t5/t5-small").normalizer


BY_CHARACTER = {
    "NFC": lambda: bytewise(normalizers.NFC()),
    "NFKD": lambda: bytewise(normalizers.NFKD()),
    "NFKC and lowercase": lambda: bytewise(
        normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    ),
    "BERT": lambda: bytewise(normalizers.BertNormalizer(), pre.BertPreTokenizer()),
    "accents and NMT": lambda: bytewise(
        normalizers.Sequence([normalizers.StripAccents(), normalizers.Nmt()]), pre.Digits()
    ),
    "precompiled": lambda: bytewise(t5_normalizer()),
    "words": lambda: bytewise(None, pre.Whitespace()),
    "Llama 3": lambda: bytewise(None, pre.Split(Regex(LLAMA3), "isolated")),
}
BEHAVIORS = ("removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous")
OTHERS = {
    **{
        f"{behavior} {pattern} {inverts}": functools.partial(
            bytewise, None, pre.Split(Regex(pattern), behavior, inverts)
        )
        for behavior in BEHAVIORS
        for pattern, inverts in ((r"[ a.]", False), (r"\d*|-", False), (r"[ a.]", True))
    },
    **{
        f"metaspace {scheme} {splits}": functools.partial(
            bytewise, normalizers.Strip(), pre.Metaspace(prepend_scheme=scheme, split=splits)
        )
        for scheme, splits in (("always", True), ("first", False), ("never", True))
    },
    "lengths": lambda: bytewise(
        normalizers.ByteLevel(), pre.Sequence([pre.CharDelimiterSplit("a"), pre.FixedLength(3)])
    ),
    "replace": lambda: bytewise(
        normalizers.Replace(Regex(r"\s{2,}|(?<=.)(?=a)"), "_"),
        pre.Sequence([pre.Punctuation("contiguous"), pre.Digits(True), pre.ByteLevel()]),
    ),
}


@pytest.mark.parametrize("name", [*BY_CHARACTER, *OTHERS])
def test_normalizers_and_pre_tokenizers(name, tmp_path):
    tokenizer = (BY_CHARACTER | OTHERS)[name]()
    tokenizer.add_special_tokens(["<s>"])
    check_built(tokenizer, tmp_path, texts(600))


@pytest.mark.full
@pytest.mark.parametrize("name", BY_CHARACTER)
def test_each_character_of_unicode(name, tmp_path):
    blocks = (ALL[first : first + 256] for first in range(0, len(ALL), 256))
    # The planes from 4 to 13 are empty.
    used = (block for block in blocks if not "\U00040100" < block[0] < "\U000dff00")
    samples = ("".join(f"a{c}\u0323 1{c}\u0301{c}" for c in block) for block in used)
    check_built(BY_CHARACTER[name](), tmp_path, samples)


def trained(model, trainer, normalizer, pre_tokenizer, decoder, **changes):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = (
        normalizer,
        pre_tokenizer,
        decoder,
    )
    tokenizer.train_from_iterator(PROSE[:20_000].splitlines(), trainer)
    description = json.loads(tokenizer.to_str())
    description["model"] |= changes
    if changes.get("byte_fallback"):
        vocabulary = description["model"]["vocab"]
        for token in (f"<0x{byte:02X}>" for byte in range(0xF0)):
            if isinstance(vocabulary, list):
                vocabulary.append([token, 0.0])
            else:
                vocabulary[token] = len(vocabulary)
    return tokenizers.Tokenizer.from_str(json.dumps(description))


SIZES = {"vocab_size": 400, "special_tokens": ["<unk>", "<s>"], "show_progress": False}
SPACES = decoders.Sequence(
    [
        decoders.Replace("\u2581", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]
)
MODELS = {
    "as Llama 2": lambda: trained(
        models.BPE(unk_token="<unk>", fuse_unk=True),
        trainers.BpeTrainer(**SIZES),
        normalizers.Sequence([normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]),
        None,
        SPACES,
        byte_fallback=True,
    ),
    "affixes": lambda: trained(
        models.BPE(unk_token="<unk>"),
        trainers.BpeTrainer(**SIZES, continuing_subword_prefix="##", end_of_word_suffix="</w>"),
        normalizers.Lowercase(),
        pre.WhitespaceSplit(),
        decoders.BPEDecoder(),
    ),
    "whole words first": lambda: trained(
        models.BPE(),
        trainers.BpeTrainer(**SIZES),
        None,
        pre.ByteLevel(),
        decoders.ByteLevel(),
        ignore_merges=True,
    ),
    "WordPiece": lambda: trained(
        models.WordPiece(unk_token="<unk>", max_input_chars_per_word=9),
        trainers.WordPieceTrainer(**SIZES),
        None,
        pre.Whitespace(),
        decoders.WordPiece(),
    ),
    "Unigram": lambda: trained(
        models.Unigram(),
        trainers.UnigramTrainer(**SIZES, unk_token="<unk>"),
        None,
        pre.Metaspace(),
        decoders.Metaspace(),
        byte_fallback=True,
    ),
    "WordLevel": lambda: trained(
        models.WordLevel(unk_token="<unk>"),
        trainers.WordLevelTrainer(**SIZES),
        None,
        pre.Whitespace(),
        None,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_models_decoders_and_added_tokens(name, tmp_path):
    tokenizer = MODELS[name]()
    tokenizer.add_tokens(
        [AddedToken("ab", single_word=True), "Added", AddedToken("   ", normalized=False)]
    )
    tokenizer.add_special_tokens(
        [
            AddedToken("<mask>", lstrip=True),
            AddedToken("[CLS]", rstrip=True),
            AddedToken("</s>", normalized=True),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A <s> <s>", None, [("<s>", 1)])
    check_built(tokenizer, tmp_path, texts(1500))
    tokenizer.enable_truncation(9, direction="left")
    tokenizer.enable_padding(direction="left", pad_id=3, pad_to_multiple_of=4)
    check_built(tokenizer, tmp_path, texts(100))


@pytest.mark.parametrize("name", PUBLISHED[::3])
def test_long_runs_end(name):
    """Each would take hours in quadratic time."""
    path = huggingface_hub.hf_hub_download(name, "tokenizer.json")
    runs = (unit * 200_000 + "x" for unit in (" ", "a", "\n ", "\u0301\u0323", "<", "-"))
    check(tokenizers.Tokenizer.from_file(path), path, runs)


def test_what_is_refused(tmp_path):
    path = tmp_path / "tokenizer.json"
    good = json.loads(bytewise().to_str())
    for change, message in (
        (
            {"pre_tokenizer": {"type": "UnicodeScripts"}},
            "pre-tokenizer 'UnicodeScripts' is not supported",
        ),
        ({"decoder": {"type": "CTC"}}, "decoder 'CTC' is not supported"),
        ({"model": good["model"] | {"dropout": 0.1}}, "'dropout' is not supported"),
        ({"model": good["model"] | {"merges": ["a zz"]}}, "merge 0 has a token"),
        ({"model": good["model"] | {"vocab": {"a": 10**9}}}, "4,194,304"),
        (
            {"normalizer": {"type": "Replace", "pattern": {"Regex": "("}, "content": ""}},
            "expression is wrong",
        ),
        ({"model": None}, "cannot use the tokenizer"),
    ):
        path.write_text(json.dumps(good | change))
        with pytest.raises(tallow.Error, match=message):
            tallow.Tokenizer(path)
    path.write_text("[" * 100_000)
    with pytest.raises(tallow.Error, match="64 levels"):
        tallow.Tokenizer(path)
    with pytest.raises(tallow.Error, match="cannot read"):
        tallow.Tokenizer(tmp_path)
    path.write_text(
        bytewise(None, pre.Split(Regex("(a*)*b|(a|aa)+$"), "isolated")).to_str(), "utf-8-sig"
    )
    with pytest.raises(tallow.Error, match="takes too long"):
        tallow.Tokenizer(path).encode("a" * 100 + "c")
    with pytest.raises(tallow.Error, match="half a surrogate pair"):
        tallow.Tokenizer(path).encode("a\ud800")
