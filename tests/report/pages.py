"""Read our HTML back as a tree, with a parser that shares nothing with the templates."""

from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from xml.etree.ElementTree import TreeBuilder

import numpy as np
from PIL import Image

_VOID = {"img", "input", "link", "meta"}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()
        self.tree.start("root", {})

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, {name: value or "" for name, value in attributes})
        if tag in _VOID:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    return parser.tree.end("root")


def text(element):
    return " ".join(" ".join(element.itertext()).split())


def section(page, name):
    return page.find(f".//*[@id='{name}']")


def facts(element):
    pairs = zip(element.iter("dt"), element.iter("dd"), strict=True)
    return {text(name): text(value) for name, value in pairs}


def rows(element):
    return [[text(cell) for cell in row] for row in element.findall(".//tbody/tr")]


def names(element):
    return [name.text for name in element.findall(".//figcaption/bdi")]


def pictures(element):
    sources = (image.get("src").partition(",")[2] for image in element.iter("img"))
    return [np.asarray(Image.open(BytesIO(b64decode(source)))).astype(int) for source in sources]


def is_orange(pixels):
    """Where the second class's colour, or a tint of it, lies on grey."""
    return pixels[..., 0].astype(int) - pixels[..., 2] > 40
