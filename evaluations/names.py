import unicodedata


def slug_for(name: str) -> str:
    """The one spelling of a name, so that "Answer Quality" finds "answer-quality"."""
    return "-".join(unicodedata.normalize("NFC", name).lower().split())
