import sys
from collections.abc import Sequence

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend


class ConsoleBackend(BaseEmailBackend):
    """Django's own prints MIME, which folds long links, and on the stream that --json needs."""

    def send_messages(self, messages: Sequence[EmailMessage]) -> int:
        for message in messages:
            text = f"Mail to {', '.join(message.to)}: {message.subject}\n\n{message.body}\n"
            print(text, file=sys.stderr, flush=True)
        return len(messages)
