from django.contrib import admin

from evaluations.ledger.admin import ReadOnlyAdmin
from replays.judges.models import Flag, Withdrawal

admin.site.register([Withdrawal, Flag], ReadOnlyAdmin)
