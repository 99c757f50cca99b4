from django.contrib import admin

from certification.proofs.models import ErasedText, Erasure, Rotation
from evaluations.ledger.admin import ReadOnlyAdmin

admin.site.register([Rotation, Erasure, ErasedText], ReadOnlyAdmin)
