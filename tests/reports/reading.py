"""Read a report as a browser would."""

from html.parser import HTMLParser

MARKUP = "<script>alert(1)</script><b>$x^{$ & -->"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.ids, self.findings, self.rows = [], [], []
        self.feed(html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href", "xlink:href")]
        self.ids += [value for name, value in attrs if name == "id"]
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if data.strip() and self.tags[-1:] != ["style"]:
            self.texts.append(data.strip())
            if self.tags[-1:] == ["li"]:
                self.findings.append(data.strip())
            elif self.tags[-1:] in (["td"], ["th"]):
                self.rows[-1].append(data.strip())

    def row(self, name):
        """The other cells of the first row that starts with this name."""
        return next(row[1:] for row in self.rows if row[:1] == [name])
