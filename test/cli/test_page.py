"""`tallow inspect --html`, in headless Chromium. Each test leaves a screenshot in its folder."""

import html
import json
import re
import subprocess

import pytest
import torch
from torch import nn, randn

import tallow
from test.cli.samples import diamond
from test.commands import cli, cli_error
from test.reports import operators_of
from test.support import Function

PROBE = """<script type="module">
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const rows = () => all(".row .name").map((node) => node.firstChild.textContent);
const click = (text) => all("button").find((node) => node.textContent === text).click();
const set = (selector, value, event) => {
  all(selector)[0].value = value;
  all(selector)[0].dispatchEvent(new Event(event));
};
document.body.dataset.result = JSON.stringify((() => { %s })());
</script>"""


def browse(folder, script, *options):
    """Gives what the script returns, once the page has been drawn."""
    page = folder / "page.html"
    assert cli("inspect", folder / "model.tlw", "--html", page, *options).stdout == ""
    (folder / "probe.html").write_bytes(page.read_bytes() + (PROBE % script).encode())
    result = subprocess.run(
        [
            *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"),
            *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
            *("--enable-logging=stderr", f"--user-data-dir={folder / 'browser'}"),
            *("--window-size=1280,2000", f"--screenshot={folder / 'page.png'}", "--dump-dom"),
            (folder / "probe.html").as_uri(),
        ],
        capture_output=True,
        text=True,
        check=True,
    )
    # Errors in a script, and anything that the page tried to load.
    assert re.findall(r".*:CONSOLE.*", result.stderr) == []
    return json.loads(html.unescape(re.search(r'<body data-result="(.*?)"', result.stdout)[1]))


def profile_of(folder, encoding="utf-8"):
    text = cli("bench", folder / "model.tlw", "--profile", "--json").stdout
    (folder / "profile.json").write_text(text, encoding)
    return "--profile", folder / "profile.json"


def test_the_page(tmp_path):
    program = tallow.compile(diamond(), (randn(3, 8),))
    program.save(tmp_path / "model.tlw")
    script = """return {
        rows: rows(),
        colours: all(".graph circle").map((dot) => dot.getAttribute("fill")),
        arrows: all(".graph path").map((path) => path.getAttribute("d").split("M").length - 1),
        weights: texts("#weights .name"),
        timed: texts(".row .time").filter(Boolean).length,
        ranked: all("#profile > div:last-child .rank").length,
        peak: texts(".caption")[0],
        text: document.body.innerText,
    }"""
    page = browse(tmp_path, script, *profile_of(tmp_path))
    entries = operators_of(program.report())
    assert page["rows"] == [entry["module"] or entry["operator"] for entry in entries]
    colours = dict(zip(page["rows"], page["colours"], strict=True))
    assert colours["first"] == colours["last"] != colours["cum_sum"]
    assert dict(zip(page["rows"], page["arrows"], strict=True)) == dict.fromkeys(colours, 1) | {
        "first": 2,
        "last": 0,
    }
    assert page["weights"] == ["right", "left", "last", "first"]
    assert page["timed"] == page["ranked"] == 6
    peak = program.report()["methods"][0]["peak_live_bytes"]
    assert page["peak"].startswith(f"Peak: {peak} B" if peak < 1000 else f"Peak: {peak / 1000:.1f}")
    assert "XNNPACK has no cum_sum" in page["text"] and "float32 [3, 5]" in page["text"]


class Step(nn.Module):
    def forward(self, x):
        for _ in range(10):
            x = x.cumsum(0).flip(0)
        return x


@pytest.mark.parametrize("strip", [False, True])
def test_two_thousand_nodes_fold_to_a_screen(tmp_path, strip):
    model = nn.Sequential(*(nn.Sequential(*(Step() for _ in range(10))) for _ in range(10)))
    program = tallow.compile(model, (randn(4),), strip=strip)
    program.save(tmp_path / "model.tlw")
    script = """
        const counts = [rows().length];
        click("Unfold all");
        const operators = all(".row").filter((row) => !row.querySelector("button")).length;
        set("input", "Cum_Sum", "input");
        const found = rows().filter((name) => /^(cum_sum|flip)$/.test(name));
        set("input", "", "input");
        for (let i = 0; i < 2; ++i) {
          all('[aria-expanded="false"]')[0].click();
          counts.push(rows().length);
        }
        return [counts, operators, found];"""
    counts, operators, found = browse(tmp_path, script)
    assert operators == len(operators_of(program.report())) >= 2000
    assert found == ["cum_sum"] * 1000
    assert 2 <= counts[0] <= 45 and counts[0] < counts[1] < counts[2] <= 125


def test_names_stay_text(tmp_path):
    names = [
        "</script><script>document['body']['remove']()</script>",
        "<!--<img src=x onerror=alert(1)>",
        "__proto__",
        "\u2028é模型\x1b[31m\x9b",
    ]
    model = nn.Sequential()
    for name in names:
        model.add_module(name, nn.Linear(4, 4))
    exported = torch.export.export(model, (randn(1, 4),))
    other = torch.export.export(Function(torch.neg), (randn(2),))
    tallow.compile({names[0]: exported, names[1]: other}).save(tmp_path / "model.tlw")
    script = """
        const first = rows();
        const select = all("select")[0];
        select.selectedIndex = 1;
        select.dispatchEvent(new Event("change"));
        return [texts("option"), first, rows(), all("script, img").length];"""
    assert browse(tmp_path, script) == [names[:2], names, ["negate"], 3]

    call = ("bench", tmp_path / "model.tlw", "--method", names[0], "--profile")
    printed = cli(*call, "--trace", tmp_path / "trace.json").stdout
    printed += cli("inspect", tmp_path / "model.tlw").stdout
    assert "é模型?[31m" in printed and not {"\x1b", "\x9b"} & set(printed)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["module"] for event in events] == names


def test_a_model_without_operators(tmp_path):
    tallow.compile(Function(lambda x: 3), (randn(2),)).save(tmp_path / "model.tlw")
    assert browse(tmp_path, "return [rows(), texts('h2').length]") == [[], 3]


def test_profiles(tmp_path):
    def page_with(*profile):
        cli("inspect", tmp_path / "model.tlw", "--html", tmp_path / "page.html", *profile)
        return (tmp_path / "page.html").read_bytes()

    def refusal(output="page.html"):
        return cli_error("inspect", tmp_path / "model.tlw", "--html", tmp_path / output, *profile)

    model = nn.Sequential()
    model.add_module("couche é 🙂", nn.Linear(4, 4))
    tallow.compile(model, (randn(1, 4),)).save(tmp_path / "model.tlw")
    profile = profile_of(tmp_path)
    text, page = profile[1].read_text(), page_with(*profile)
    for encoding in ("utf-8-sig", "utf-16"):
        profile[1].write_text(text, encoding, newline="\r\n")
        assert page_with(*profile) == page
    assert "is an input" in refusal("model.tlw") and "is an input" in refusal("profile.json")
    tallow.compile(diamond(), (randn(3, 8),)).save(tmp_path / "model.tlw")
    assert "does not fit this model" in refusal()
    for wrong in (text[:50], "[" * 100000 + "]" * 100000, text.replace('"profile"', '"other"')):
        profile[1].write_text(wrong)
        assert "is no profile" in refusal()
    assert (tmp_path / "page.html").read_bytes() == page
    assert "requires --html" in cli_error("inspect", tmp_path / "model.tlw", *profile, status=2)
