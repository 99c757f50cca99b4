from django.apps import apps
from django.db.models.signals import post_migrate

from certification.staff.groups import create_groups

# Permissions are created app by app, and auth's turn comes after ours.
post_migrate.connect(create_groups, sender=apps.get_app_config("auth"))
