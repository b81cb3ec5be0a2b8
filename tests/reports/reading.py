"""Read a report as a browser would."""

from html.parser import HTMLParser

MARKUP = "<script>alert(1)</script><b>$x^{$ & -->"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        if data.strip() and self.tags[-1:] != ["style"]:
            self.texts.append(data.strip())
