from typing import Any

from django.dispatch import receiver

from certification.certificates.models import Tier
from replays.campaigns.running import tier_thresholds


@receiver(tier_thresholds)
def give_thresholds(**signal: Any) -> list[int]:
    return list(Tier.objects.values_list("threshold", flat=True))
