"""Submit the forms of a page as a browser does, with their default values."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin


@dataclass
class HtmlForm:
    action: str
    fields: dict[str, list[str]] = field(default_factory=dict)

    def submit(self, client, files=None, **changes):
        return client.post(self.action, data=self.fields | changes, files=files)


class FormParser(HTMLParser):
    def __init__(self, page_url):
        super().__init__()
        self.page_url, self.forms, self.form, self.select_name = page_url, [], None, None

    def handle_starttag(self, tag, attribute_pairs):
        attributes = dict(attribute_pairs)
        if tag == "form":
            self.form = HtmlForm(urljoin(self.page_url, attributes.get("action", "")).partition("#")[0])
            self.forms += [self.form] if attributes.get("method") == "post" else []
        elif tag == "select":
            self.select_name, self.option_count = attributes["name"], 0
        elif tag == "option" and self.select_name:
            values = self.form.fields.setdefault(self.select_name, [])
            if self.option_count == 0:
                values.append(attributes["value"])
            elif "selected" in attributes:
                values[-1] = attributes["value"]
            self.option_count += 1
        elif tag == "input" and "name" in attributes and attributes.get("type") != "file":
            is_unchecked = attributes.get("type") in ("checkbox", "radio") and "checked" not in attributes
            if not is_unchecked:
                self.form.fields.setdefault(attributes["name"], []).append(attributes.get("value", ""))

    def handle_endtag(self, tag):
        if tag == "select":
            self.select_name = None


def parse_forms(response) -> list[HtmlForm]:
    """Return the page's POST forms."""
    parser = FormParser(str(response.url))
    parser.feed(response.text)
    return parser.forms


def load_form(client, page_url: str, action_pattern: str) -> HtmlForm:
    forms = parse_forms(client.get(page_url, follow_redirects=True).raise_for_status())
    return next(form for form in forms if re.search(action_pattern, form.action))
