"""Chat templates give the text that `transformers` renders."""

import json

import pytest

import tallow
from tallow import _native_tasks
from test.tasks.support import assistant, small_tokenizer, user

MESSAGES = [
    {"role": "system", "content": " Be \u00e9xact.\u3000"},
    user('Say "it\'s" \\ <b>\n\n\ttwice \U0001f600'),
    assistant("<think>\nHm.\n</think>\n\nIt's so."),
    user(""),
]
TEMPLATES = [
    "a {{- ' b ' -}} c\n  {% if true %}\n  d\n  {% endif %}\n  {#- note #}\n e {%+ if 1 +%}\n{% "
    "endif -%}\n f\r\n  {{ 1 }}\n\n",
    "{% for m in messages %}{{ loop.index0 }}{{ loop.revindex }}{{ loop.first }}{{ loop.last }}"
    "{{ m['role'] | upper }}:"
    "{{ m.content | trim }}{{ eos_token if not loop.last }}{{ (loop.previtem or {}).role }}"
    "{% endfor %}",
    "{% if messages[0].role == 'system' %}{% set rest = messages[1:] %}"
    "{% elif x %}?{% else %}!{% endif %}"
    "{% for m in rest[::-1] if m.content %}{{ (m.role == 'user') != (loop.index % 2 == 0) }}"
    "{% else %}none{% endfor %}",
    "{% set ns = namespace(last=-1, seen=[]) %}{% set plain = 0 %}{% for m in messages %}"
    "{% set plain = plain + 1 %}"
    "{% if m.role != 'user' %}{% continue %}{% endif %}{% set ns.last = loop.index0 %}"
    "{% set ns.seen = ns.seen + [m.role] %}{% if ns.last > 2 %}{% break %}{% endif %}{% endfor %}"
    "{{ ns.last }}{{ ns.seen }}{{ plain }}",
    "{{ messages | tojson }}{{ messages[:2] | tojson(indent=2, sort_keys=true) }}"
    "{{ messages[1] | tojson(ensure_ascii=True, separators=(',', ':')) }}"
    "{{ [none, 1.5, false, {}] | tojson }}{{ messages }}",
    "{% set t = messages[2].content %}{{ t.split('</think>')[-1].lstrip('\\n') }}|{{ t.split() "
    "}}|{{ t.split('\\n', 1) }}|"
    "{{ t.startswith(('x', '<th')) }}{{ t.endswith('.') }}{{ t.replace('\\n', '', 2) }}"
    "{{ t.find('Hm') }}{{ t.count('t') }}"
    "{{ t[1] ~ t[-3:] }}{{ 'so' in t and 'no' not in t }}{{ messages[1].content | length }}"
    "{{ 'aB cD'.title() }}{{ 'aB cD' | capitalize }}",
    "{% macro row(m, mark='*') %}{{ mark * 2 }}{{ m.get('name', m.role) }}{{ hidden }}"
    "{% endmacro %}"
    "{% macro down(n) %}{{ n }}{{ down(n - 1) if n > 0 }}{% endmacro %}"
    "{% for m in messages %}{% set hidden = 1 %}{{ row(m) + row(m, mark='-') }}{% endfor %}"
    "{{ down(3) }}",
    "{{ messages | selectattr('role', 'equalto', 'user') | map(attribute='role') | join(', ') }}"
    "{{ messages | rejectattr('content') | list | length }}"
    "{{ ['a', '', 'B'] | select | map('upper') | list }}"
    "{{ ['b', 'A', 'c'] | sort | first }}{{ (messages | last).role }}{{ [1, 2] | reverse | list }}"
    "{% for k, v in {'b': 1, 'a': (2,)} | dictsort %}{{ k }}{{ v }}{% endfor %}"
    "{% for k, v in messages[0].items() %}{{ k }}{% endfor %}",
    "{{ tools is none }}{{ x is defined }}{{ x is not string }}{{ messages is iterable }}"
    "{{ messages[0] is mapping }}"
    "{{ 3 is odd }}{{ 4 is divisibleby 2 }}{{ x is false }}{{ x | default('d') }}"
    "{{ '' | default('e', true) }}{{ x | length }}{{ none }}",
    "{{ -7 // 2 }} {{ -7 % 3 }} {{ 7 / 2 }} {{ 2 + 3 * 4 }} {{ 0 < 1 <= 1 }} {{ '12' | int + 1 }} "
    "{{ 2 | float }} {{ range(5, 0, -2) | list }}"
    "{{ 'a' 'b\\u00e9\\x41\\q' }}{{ '{} and {}'.format(1, 'b') }}{{ {'a': {'b': 1}}['a'].b }}"
    "{{ 'l\\n\\nm\\n' | indent(2) }}{{ 0 or 'z' }}",
    "{% set block %}in {{ messages | length }}{% endset %}{{ block }}"
    "{% generation %}g{% endgeneration %}"
    "{% set a, b = 1, 2 %}{{ a + b }}{% if strftime_now is defined %}"
    "{{ strftime_now('%Y') | length }}{% endif %}{{ add_generation_prompt }}",
]


def render(template, messages=MESSAGES):
    parts = [m | {"content": [m["content"]]} for m in messages]
    request = {"template": template, "variables": {"eos_token": "<|end|>"}, "messages": parts}
    return _native_tasks.fetch("private_render", json.dumps(request).encode()).decode()


@pytest.mark.parametrize("template", TEMPLATES, ids=range(len(TEMPLATES)))
def test_it_renders_as_transformers_does(template):
    expected = small_tokenizer(template).apply_chat_template(
        MESSAGES, tokenize=False, add_generation_prompt=True
    )
    assert render(template) == expected


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (
            "{{ raise_exception('Roles must alternate') }}",
            "refuses the conversation: Roles must alternate",
        ),
        ("{% include 'other' %}", "'include' where that is not supported"),
        ("{% if true %}", "the end"),
        ("{{ x.y }}", "'y' of an undefined value"),
        ("{{ 'a' + 1 }}", "a string is needed"),
        ("{{ " + "(" * 10_000 + " }}", "nests too deep"),
        ("{{ 1" + " + 1" * 10_000 + " }}", "nests too deep"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses too deep"),
        (
            "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
            "too long",
        ),
        (
            "{% set n = namespace(s='ab') %}{% for i in range(99) %}{% set n.s = n.s + n.s %}"
            "{% endfor %}",
            "too much text",
        ),
        (
            "{% set n = namespace(s=[]) %}{% for i in range(999) %}{% set n.s = [n.s] %}"
            "{% endfor %}",
            "over 64 deep",
        ),
        ("{% set n = namespace() %}{% set n.s = n %}", "puts a namespace into"),
    ],
    ids=lambda text: text[:20],
)
def test_a_template_that_fails_says_why(template, message):
    with pytest.raises(tallow.Error, match=message):
        render(template)
