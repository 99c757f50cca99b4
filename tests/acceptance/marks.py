"""Text that can be told again wherever it turns up, and that would break a page if it were let."""

# It leaves an attribute in either kind of quotes, adds one, and opens an element.
MARKUP = "\"' x-on=1><x-i>&lt;"
# Spreadsheets run a cell that starts like this.
FORMULA = "=1+1"


class Marks:
    """Call it with a field's name for that field's text. It remembers the names."""

    def __init__(self):
        self.fields = set()

    def __call__(self, field):
        self.fields.add(field)
        return f"{tag(field)}{MARKUP}"


def tag(field):
    """The part of a field's text that no escaping changes."""
    return f"Zq{field}Z"
