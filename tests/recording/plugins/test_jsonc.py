import json

import json5
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptlog.recording.plugins import jsonc

LAYOUTS = [
    '{"plugins": []}',
    '{"plugins": ["a", "b"]}',
    '{"plugins": ["a",],}',
    '{"plugins": [{\n  "package": "a" // one\n}]}',
    '{\n\t"plugins": [\n\t\t"a" // the first, with ] and "\n\t]\n}\n',
    '{\r\n  "plugins": [\r\n    "a",\r\n    // "b",\r\n  ],\r\n}\r\n',
    '\ufeff/* "plugins": [] */ {"url": "http://x/*", "plugins": [ /* none */ ]}',
    '{\n  "plugins": [\n    // none yet\n  ]\n}',
    '{"plugins": ["lost"], "plug\\u0069ns": [{"plugins": []}]}',
    "{plugins: ['it\\'s', +1, .5], other: 0x10}",
]


def parse(text):
    return json5.loads(text.removeprefix("\ufeff"))


@pytest.mark.parametrize("text", LAYOUTS)
def test_an_item_is_added_and_removing_it_gives_the_same_text_back(text):
    before = parse(text)
    path = ["plugins", len(before["plugins"])]
    added = jsonc.add(text, path, {"package": "C:\\Größe"})
    assert parse(added) == {**before, "plugins": [*before["plugins"], {"package": "C:\\Größe"}]}
    assert jsonc.remove(added, path) == text
    assert ("\r\n" in text) == (added.count("\r\n") == added.count("\n") > 0)


@pytest.mark.parametrize(
    ("text", "index", "left"),
    [
        ('["a", "b", "c"]', 1, '["a", "c"]'),
        ('[\n  "a", // first\n  "b"]', 1, '[\n  "a" // first\n  ]'),
        ('[\n  // ours\n  "a", // too\n  "b"\n]', 0, '[\n  // ours\n   // too\n  "b"\n]'),
    ],
)
def test_removing_an_item_keeps_the_comments_beside_it(text, index, left):
    assert jsonc.remove(text, [index]) == left


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | st.text('a/*"\\,]}', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.text("ab/", max_size=2), VALUES, max_size=3), VALUES, st.sampled_from([None, 2, "\t"]))
def test_plain_json_stays_plain_json(document, value, indent):
    text = json.dumps(document, indent=indent)
    added = jsonc.add(text, ["new"], value)
    assert json.loads(added) == {**document, "new": value}
    assert json.loads(jsonc.replace(added, ["new"], 1)) == {**document, "new": 1}
    assert jsonc.remove(added, ["new"]) == text
    for key in document:
        assert json.loads(jsonc.remove(text, [key])) == {k: v for k, v in document.items() if k != key}
